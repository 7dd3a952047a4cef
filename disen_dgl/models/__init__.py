"""What the models of nodes, links and factors share: reading a graph, inference, and saving."""
