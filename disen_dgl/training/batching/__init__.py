"""How a network sees a graph: whole, in sampled neighbourhoods, or layer by layer."""
