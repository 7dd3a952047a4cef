"""The graph container, and the readers that fill it."""
