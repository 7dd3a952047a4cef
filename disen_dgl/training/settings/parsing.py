"""Settings as users type them: ``NAME=VALUE``, fan-outs, and ranges of channels."""

import contextlib
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from disen_dgl.errors import InputError

ALL_NEIGHBOURS = -1


def parse_fanout(value: Any) -> tuple[int, ...]:
    """Return a fan-out, from numbers or from text such as ``15,10,5``. ``full`` gives none."""
    if isinstance(value, str):
        cells = [] if value.lower() == "full" else re.findall(r"[^\s,\[\]()]+", value) or [""]
        counts = [int(cell) if re.fullmatch(r"-?[0-9]{1,9}", cell) else cell for cell in cells]
    else:
        counts = list(value) if isinstance(value, Iterable) else [value]
    for count in counts:
        whole = isinstance(count, Integral) and not isinstance(count, bool)
        if not whole or not (0 < int(count) < 2**31 or count == ALL_NEIGHBOURS):
            raise InputError(
                f"fanout must list how many neighbours each layer samples, as in 15,10,5, "
                f"with -1 for all; or be 'full'. It is {value!r}."
            )
    return tuple(map(int, counts))


def channel_counts(value: Any) -> list[Any]:
    """Return the numbers of channels to try, also from text such as ``2,4,8`` or ``2-6``."""
    if not isinstance(value, str):
        return (list(value) if isinstance(value, Iterable) else [value]) or [value]
    counts: list[Any] = []
    for cell in value.replace(" ", "").split(","):
        found = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", cell)
        own = found and range(int(found[1]), int(found[2] or found[1]) + 1)
        if not own:
            raise InputError(
                f"--channels takes a number, or several as 2,4,8 or 2-6, not {value!r}."
            )
        counts += own
    return list(dict.fromkeys(counts))


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Return settings by name, from texts such as ``dropout=0.4``."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Write a setting as NAME=VALUE, not as {assignment!r}.")
        values[name.replace("-", "_")] = _parse_value(text)
    return values


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)
