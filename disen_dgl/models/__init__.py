"""A trained model: how it reads a graph, predicts, and is saved."""
