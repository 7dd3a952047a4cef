"""Public benchmarks, and generators of graphs."""
