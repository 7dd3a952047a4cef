"""A saved model's files, and their migrations."""
