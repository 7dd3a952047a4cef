"""Says how far a long loop has come. A quick one says nothing."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

_Item = TypeVar("_Item")
_SECONDS_TO_THE_FIRST_LINE = 4
_SECONDS_BETWEEN_LINES = 20
_log = logging.getLogger(__name__)


def with_progress(items: Iterable[_Item], what: str, total: int | None = None) -> Iterator[_Item]:
    """Yield the items, and now and then log a line such as ``Epoch 2, batch 40 of 193.``"""
    total = len(items) if isinstance(items, Sized) else total
    due = time.monotonic() + _SECONDS_TO_THE_FIRST_LINE
    for number, item in enumerate(items, 1):
        if time.monotonic() > due:
            _log.info("%s %d%s.", what, number, f" of {total}" if total else "")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
        yield item
