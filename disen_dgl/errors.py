"""The errors that the command shows as a short message, and checks that raise them."""

import difflib
from collections.abc import Collection
from numbers import Integral


class InputError(ValueError):
    """Bad input, settings or files. The message names the cause and the remedy."""


class ConvergenceError(ArithmeticError):
    """An eigensolver's answer could not be trusted, and so is withheld."""


def check_choice(kind: str, value: object, choices: Collection[str], more: str = "") -> None:
    if isinstance(value, str) and value in choices:
        return
    close = difflib.get_close_matches(str(value).lower(), choices, n=1, cutoff=0.7)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(choices)}."
    raise InputError(f"Unknown {kind} {value!r}. {hint} {more}".strip())


def check_counts(least: int = 1, /, **counts: object) -> None:
    for name, value in counts.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
