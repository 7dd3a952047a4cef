"""Atomic writes, archives, downloads, limits and versioned formats. It knows nothing of graphs."""
