"""Reasons that are found from the links alone, with no hint from the user."""
