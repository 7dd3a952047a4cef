"""The default's blend: cheap models that are strong where networks are weak, and their weights."""
