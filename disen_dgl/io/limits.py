"""What a small file can make us allocate. docs/data.md lists these."""

from disen_dgl.errors import InputError

CLASSES = 10_000
CATEGORIES = 100_000  # of one column
RELATIONS = 1000
NODE_TYPES = 1000
COLUMNS = 100_000
LABEL_CELLS = 2_000_000_000  # nodes x classes
UNUSED = 2_000_000  # declared nodes or features beyond those that the entries can touch
_UNPACKED_BYTES = 500_000_000
_UNPACKED_RATIO = 200


def check_limit(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, where the limit is {limit:,}.")


def check_declared(what: str, declared: int, entries: int) -> None:
    check_limit(f"{what} for {entries:,} entries", declared, 2 * entries + UNUSED)


def unpacked_limit(packed_bytes: int) -> int:
    return max(_UNPACKED_BYTES, _UNPACKED_RATIO * packed_bytes)


def check_unpacked(name: str, unpacked_bytes: int, packed_bytes: int) -> None:
    limit = unpacked_limit(packed_bytes)
    if unpacked_bytes > limit:
        raise InputError(f"{name} unpacks to over {limit:,} bytes, the limit for its size.")
