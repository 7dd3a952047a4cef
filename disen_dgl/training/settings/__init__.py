"""Groups of settings, recipes and defaults, and how they are resolved into one choice."""
