"""What a trained model's channels do with a graph."""
