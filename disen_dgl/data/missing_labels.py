"""What to tell a user whose graph has no labels."""

import logging

from disen_dgl.data.features.columns import CATEGORY
from disen_dgl.data.partitions import Data
from disen_dgl.data.tables.table import listed
from disen_dgl.errors import InputError

_log = logging.getLogger(__name__)


def no_labels_error(data: Data) -> InputError:
    return InputError("{}: {}.".format(*_lack_and_remedy(data)))


def check_labels_not_forgotten(data: Data) -> None:
    """Refuse a graph with a column that could be its labels. Otherwise, say how it is used."""
    schema = data.schema
    kinds = [column.kind for each in schema.encodings.values() for column in each.columns]
    if schema.typed or CATEGORY in kinds:
        raise InputError(
            f"{no_labels_error(data)} To learn from the links alone, pass --no-labels."
        )
    _log.info("%s, so it learns from its links alone. To classify, %s.", *_lack_and_remedy(data))


def _lack_and_remedy(data: Data) -> tuple[str, str]:
    schema = data.schema
    names = [column.name for each in schema.encodings.values() for column in each.columns]
    types = f" on any of its types, {listed(schema.encodings)}" if schema.typed else ""
    choose = f"name their column with --label: one of {listed(dict.fromkeys(names), 40)}"
    return f"{data.name} has no labels{types}", choose if names else "pass --nodes and --label"
