"""Reasons that the user names, by node columns or by example links."""
