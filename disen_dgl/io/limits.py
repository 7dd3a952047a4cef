"""Refuses input that would take far more memory than its size suggests."""

from disen_dgl.errors import InputError

_UNPACKED_BYTES = 500_000_000
_UNPACKED_RATIO = 200


def check_limit(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"Too many {what}: {count:,}, where the limit is {limit:,}.")


def check_unpacked(name: str, unpacked_bytes: int, packed_bytes: int) -> None:
    limit = max(_UNPACKED_BYTES, _UNPACKED_RATIO * packed_bytes)
    if unpacked_bytes > limit:
        raise InputError(f"{name} unpacks to over {limit:,} bytes, the limit for its size.")
