"""The one training loop, with its settings, batches and checkpoints. It knows no task by name."""
