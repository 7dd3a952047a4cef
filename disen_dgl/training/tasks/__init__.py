"""What a model learns: one task for each kind of target."""
