"""``compare`` and ``tune``."""
