"""Reasons that the user names, by node ``columns`` or by ``examples`` of links.

Each of those two holds a task and its model. ``column_measures`` and ``example_measures`` give them
their inputs, and ``task``, ``folds`` and ``networks`` are what they share.
"""
