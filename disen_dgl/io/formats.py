"""The version check that all stored formats share."""

from typing import NamedTuple

from disen_dgl.errors import InputError


class StoredFormat(NamedTuple):
    """A kind of file that users keep. Every version from 1 to ``newest`` opens."""

    kind: str
    newest: int

    def check(self, version: object, holder: object) -> None:
        """Refuse a version that this release cannot read. ``holder`` names the file."""
        if type(version) is not int or version < 1:
            raise InputError(f"{holder} has the format {version!r}, which is no version number.")
        if version > self.newest:
            raise InputError(
                f"{holder} has {self.kind} format {version}, and this release reads formats up "
                f"to {self.newest}. Upgrade disen_dgl."
            )
