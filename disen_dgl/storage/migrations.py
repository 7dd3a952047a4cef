"""Brings the ``model.json`` of each older format up to the current one.

Format 4 needs only ``training/renames.py``. It has no calibration or blend, and calls the companion
``namer``. In format 3, the splits of a model of links are hashes of the links; format 2 has none.
"""

from typing import Any

from disen_dgl.data.features.schema import schema_from_format_1, schema_to_json


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the values as the current format would have them."""
    for migrate in (_from_format_1, _from_format_2, _from_format_3)[stored["format"] - 1 :]:
        stored = migrate(stored)
    return stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no node types or relations."""
    return stored | schema_to_json(schema_from_format_1(stored))


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 does not name the task."""
    classes = stored["target"]["classes"]
    labelled = "multi_label" if stored["target"]["multilabel"] else "single_label"
    task = labelled if classes else "link_likelihood"
    return stored | {"target": {"task": task, "outputs": len(classes) or 1, "classes": classes}}


def _from_format_3(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 3 has no profile. Nor does it list the columns that were ignored, so none is shown
    that it did not use."""
    columns = dict(stored["file_columns"])
    used = [each["name"] for kind in stored["node_types"] for each in kind["columns"]]
    if used or "id" in columns:  # it had a node table
        columns["only_shown"] = [*used, *columns.get("factors", ()), columns.get("label")]
    return stored | {"file_columns": columns, "profile": {}}
