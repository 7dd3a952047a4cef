"""Evidence for reasons that the user names, by node columns or by example links."""
