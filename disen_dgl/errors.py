"""The error that stands for a user's mistake rather than ours."""


class InputError(ValueError):
    """Bad input, settings or files. The message names the cause and the remedy."""
