"""Settings and recipes, and the one training loop."""
