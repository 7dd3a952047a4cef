"""A class or a number for each node: the tasks, their networks and baselines, and the model."""
