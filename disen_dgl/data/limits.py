"""Limits on the graph that a small file can declare. docs/reference/data.md lists them."""

from disen_dgl.io.limits import check_limit as check_limit

CLASSES = 10_000
CATEGORIES = 100_000  # of one column
RELATIONS = 1000
NODE_TYPES = 1000
COLUMNS = 100_000
LABEL_CELLS = 2_000_000_000  # nodes x classes
_UNUSED = 2_000_000  # declared nodes or features beyond those that the entries can touch


def check_declared(what: str, declared: int, entries: int) -> None:
    check_limit(f"{what} for {entries:,} entries", declared, 2 * entries + _UNUSED)
