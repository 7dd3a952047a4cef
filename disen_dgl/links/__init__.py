"""What link prediction knows of a graph: its splits, paths, descriptors and negative samples."""
