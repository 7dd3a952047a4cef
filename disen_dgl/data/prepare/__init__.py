"""Cleans what a reader found: ids, edges, labels and splits."""
