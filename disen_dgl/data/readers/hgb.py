"""Reads the files of the Heterogeneous Graph Benchmark (Lv et al., 2021)."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from disen_dgl.data import limits
from disen_dgl.data.arrays import checked_matrix
from disen_dgl.data.parsed_graph import FeatureMatrix, Labels, ParsedGraph, Split
from disen_dgl.data.prepare.ids import checked_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.prepare.splits import TRAIN_SHARE_OF_GIVEN, split_by_ids
from disen_dgl.data.readers.typed_parts import EdgePart, NodePart, typed_graph
from disen_dgl.data.tables.vectors import parse_vectors
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError
from disen_dgl.io.files import Source, parsing

NEEDED = ("node.dat", "link.dat")
# Not label.dat.test_full, whose labels are scrambled.
FILES = (*NEEDED, "label.dat", "label.dat.test", "info.dat")
_LINK_COLUMNS = {"source": pa.int64(), "target": pa.int64(), "kind": pa.int64(), "w": pa.float64()}


def read_hgb(origin: str, files: Mapping[str, Source]) -> ParsedGraph:
    """Read HGB's files. Ids are their numbers; ``info.dat`` names types, relations and classes."""
    about = _about(files.get("info.dat"))
    node_file = files["node.dat"]
    rows = _rows(node_file)
    if not len(rows):
        raise InputError(f"{node_file.name} is empty: it has no nodes.")
    checked_ids(rows.node, node_file.name)
    rows = rows.assign(within=rows.groupby("type").cumcount()).set_index("node", drop=False)
    names = {code: str(about["node.dat"].get(str(code), code)) for code in set(rows.type)}
    if len(set(names.values())) < len(names):
        raise InputError(f"{origin}: info.dat gives two node types one name.")
    nodes = {
        names[code]: NodePart(checked_ids(own.node, origin), _features(node_file.name, own))
        for code, own in rows.groupby("type")
    }
    for code, labels, split in _labels(files, rows, about["label.dat"]):
        nodes[names[code]] = nodes[names[code]]._replace(labels=labels, splits=(split,))

    links = _links(files["link.dat"])
    edges = {}
    sources, targets = (_find(rows, links[end], files["link.dat"]) for end in ("source", "target"))
    for (code, first, second), own in links.groupby([links.kind, sources.type, targets.type]):
        name = about["link.dat"].get(str(code), code)
        name = str(name.get("meaning", code) if isinstance(name, dict) else name)
        relation = Relation(names[first], name, names[second])
        relation = relation._replace(name=f"{name} {code}") if relation in edges else relation
        parts = (sources.within, targets.within, links.w)
        edges[relation] = EdgePart(*(part.to_numpy()[own.index] for part in parts))
    return typed_graph(origin, nodes, edges)


def _about(source: Source | None) -> dict[str, dict[str, Any]]:
    """Return each file's names by number. ``info.dat`` is JSON, or Freebase's tables."""
    stored: dict[str, Any] = {}
    found = {}
    with parsing(source and source.name):
        if source:
            text = source.text().strip()
            stored = json.loads(text) if text.startswith("{") else _tables_of_names(text)
        for name in FILES[:3]:
            entry = stored.get(name, {})
            found[name] = dict(entry.get("node type", entry.get("link type", entry)))
    return found


def _tables_of_names(text: str) -> dict[str, Any]:
    """Read tables whose header ends in MEANING. A row has numbers between tabs, then a name."""
    found: dict[str, Any] = {name: {} for name in FILES[:3]}
    file = None
    for line in text.splitlines():
        *numbers, name = [cell.strip() for cell in line.split("\t") if cell.strip()] or [""]
        if name == "MEANING":
            file = "link.dat" if "LINK" in numbers else "label.dat" if numbers[1:] else "node.dat"
        elif file and numbers and numbers[0].isdecimal():
            if file == "label.dat":  # its rows have a node type and a class
                found[file].setdefault(numbers[0], {})[numbers[-1]] = name
            else:
                found[file][numbers[0]] = name
    if file is None:
        raise ValueError("it is neither JSON nor tables with the column MEANING")
    return found


def _rows(source: Source) -> pd.DataFrame:
    """Return each row's line, node number, type number and last cell. The name is skipped."""
    rows = []
    for number, line in enumerate(source.text().split("\n"), 1):
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if len(cells) in (3, 4) and cells[0].isdecimal() and cells[2].isdecimal():
            rows.append((number, int(cells[0]), int(cells[2]), "".join(cells[3:])))
        elif cells != [""]:
            raise InputError(
                f"{source.name}, line {number}: expected a node's number, its name, its type's "
                "number and perhaps values, between tabs."
            )
    return pd.DataFrame(rows, columns=["line", "node", "type", "cell"])


def _features(origin: str, rows: pd.DataFrame) -> FeatureMatrix | None:
    widths = [cell.count(",") + bool(cell) for cell in rows.cell]
    for line, width in zip(rows.line, widths, strict=True):
        if width != widths[0]:
            raise InputError(f"{origin}, line {line}: {width} features, not {widths[0]}.")
    if not widths[0]:
        return None
    with parsing(origin):
        return checked_matrix(parse_vectors(rows.cell.str.replace(" ", ""), widths[0]), origin)


def _links(source: Source) -> pd.DataFrame:
    with parsing(source.name):
        links = pyarrow.csv.read_csv(
            source.stream(),
            pyarrow.csv.ReadOptions(column_names=list(_LINK_COLUMNS)),
            pyarrow.csv.ParseOptions(delimiter="\t"),
            pyarrow.csv.ConvertOptions(column_types=_LINK_COLUMNS, null_values=[]),
        ).to_pandas()
    usable = np.isfinite(links.w) & (links.w >= 0)
    if not usable.all():
        raise InputError(f"{source.name}, row {usable.argmin() + 1}: the weight is not 0 or more.")
    return links


def _find(nodes: pd.DataFrame, wanted: pd.Series, source: Source) -> pd.DataFrame:
    """Return the type of each wanted node, and its number ``within`` that type."""
    found = nodes.index.get_indexer(wanted)
    if (found < 0).any():
        row = int(found.argmin())
        raise InputError(f"{source.name}, row {row + 1}: node.dat has no node {wanted.iloc[row]}.")
    return nodes[["type", "within"]].iloc[found].set_axis(wanted.index)


def _labels(
    files: Mapping[str, Source], nodes: pd.DataFrame, class_names: Mapping[str, Any]
) -> Iterator[tuple[int, Labels, Split]]:
    """Yield each type that has labels, with those and its split.

    HGB has no validation nodes, so a quarter of each class's training nodes serve.
    """
    parts = []
    for source in (files[name] for name in ("label.dat", "label.dat.test") if name in files):
        rows = _rows(source).query("cell != ''")
        with parsing(source.name):
            classes = rows.cell.str.split(",").explode().map(np.uint32).astype(int)
        found = _find(nodes, rows.node, source).loc[classes.index]
        parts.append(found.assign(label=classes.to_numpy(), test=source.file.endswith("test")))
    for code, own in pd.concat(parts).groupby("type") if parts else ():
        count = max(int(own.label.max()) + 1, 2)
        limits.check_limit("classes in label.dat", count, limits.CLASSES)
        members = np.zeros(((nodes.type == code).sum(), count), bool)
        members[own.within, own.label] = True
        values, numbers = labels_from_array(members, "label.dat")
        named = tuple(str(class_names.get(str(code), {}).get(each, each)) for each in numbers)
        train, test = np.unique(own.within[~own.test]), np.unique(own.within[own.test])
        labels = Labels(values, named if len(set(named)) == count else numbers)
        split = split_by_ids(values, train, None, TRAIN_SHARE_OF_GIVEN, 1)
        yield code, labels, split._replace(test=test)
