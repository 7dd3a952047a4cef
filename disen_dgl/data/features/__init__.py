"""Turns what is known of nodes into features, by a schema that a model keeps."""
