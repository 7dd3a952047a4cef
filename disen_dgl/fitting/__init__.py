"""``fit`` and ``load_model``, which pick the task and its class of model."""
