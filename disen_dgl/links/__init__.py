"""Missing links: the task, its networks and baselines, and the model."""
