"""The Heterogeneous Graph Benchmark's files (Lv et al., 2021): a folder, or an archive of one."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from disen_dgl.data.parsed_graph import Labels, ParsedGraph, Split
from disen_dgl.data.prepare.ids import checked_ids
from disen_dgl.data.prepare.labels import labels_from_array
from disen_dgl.data.readers.feature_files import checked_matrix
from disen_dgl.data.readers.typed import EdgePart, NodePart, typed_graph
from disen_dgl.data.types import Relation
from disen_dgl.errors import InputError
from disen_dgl.io import limits
from disen_dgl.io.files import Source, parsing

NEEDED = ("node.dat", "link.dat")
# Not label.dat.test_full, whose labels are scrambled.
FILES = (*NEEDED, "label.dat", "label.dat.test", "info.dat")
_LINK_COLUMNS = {"source": pa.int64(), "target": pa.int64(), "kind": pa.int64(), "w": pa.float64()}


def read_hgb(origin: str, files: Mapping[str, Source]) -> ParsedGraph:
    """Ids are the files' own numbers. ``info.dat`` names the types, relations and classes."""
    about = _about(files.get("info.dat"))
    rows = list(_rows(files["node.dat"]))
    if not rows:
        raise InputError(f"{files['node.dat'].name} is empty: it has no nodes.")
    numbers = pd.Index(checked_ids([row[1] for row in rows], files["node.dat"].name).astype(int))
    kinds, codes = pd.factorize(np.array([row[2] for row in rows]), sort=True)
    names = [str(about["node.dat"].get(str(code), code)) for code in codes]
    within = pd.Series(kinds).groupby(kinds).cumcount().to_numpy()

    nodes = {}
    for kind, name in enumerate(names):
        own = [rows[place] for place in np.flatnonzero(kinds == kind)]
        ids = checked_ids([row[1] for row in own], origin)
        nodes[name] = NodePart(ids, _features(files["node.dat"].name, own))
    if len(nodes) < len(names):
        raise InputError(f"{origin}: info.dat gives two node types one name.")
    for kind, (labels, split) in _labels(files, numbers, kinds, within, about, codes).items():
        nodes[names[kind]] = nodes[names[kind]]._replace(labels=labels, split=split)

    links, edges = _links(files["link.dat"]), {}
    ends = [_places(numbers, links[role], files["link.dat"]) for role in ("source", "target")]
    groups = links.groupby([links.kind.to_numpy(), kinds[ends[0]], kinds[ends[1]]]).indices
    for (code, first, second), own_rows in sorted(groups.items()):
        name = about["link.dat"].get(str(code), code)
        name = str(name.get("meaning", code) if isinstance(name, dict) else name)
        relation = Relation(names[first], name, names[second])
        relation = relation._replace(name=f"{name} {code}") if relation in edges else relation
        weights = links.w.to_numpy()[own_rows]
        edges[relation] = EdgePart(within[ends[0][own_rows]], within[ends[1][own_rows]], weights)
    return typed_graph(origin, nodes, edges)


def _about(source: Source | None) -> dict[str, dict[str, Any]]:
    """Each file's names by number. ``info.dat`` nests them under a key, or not."""
    found: dict[str, dict[str, Any]] = {name: {} for name in FILES[:3]}
    if source:
        with parsing(source.name):
            stored = json.loads(source.text())
            for name in found:
                entry = stored.get(name, {})
                found[name] = dict(entry.get("node type", entry.get("link type", entry)))
    return found


def _rows(source: Source) -> Iterator[tuple[int, int, int, str]]:
    """The line, the node's number, its type's, and its last cell. The name is skipped."""
    for number, line in enumerate(source.text().split("\n"), 1):
        cells = [cell.strip() for cell in line.rstrip().split("\t")]
        if cells == [""]:
            continue
        if len(cells) not in (3, 4) or not (cells[0].isdecimal() and cells[2].isdecimal()):
            raise InputError(
                f"{source.name}, line {number}: expected a node's number, its name, its type's "
                "number and perhaps values, between tabs."
            )
        yield number, int(cells[0]), int(cells[2]), "".join(cells[3:])


def _features(origin: str, rows: list[tuple[int, int, int, str]]) -> Any:
    commas = [row[3].count(",") if row[3] else -1 for row in rows]
    for row, count in zip(rows, commas, strict=True):
        if count != commas[0]:
            raise InputError(f"{origin}, line {row[0]}: {count + 1} features, not {commas[0] + 1}.")
    if commas[0] < 0:
        return None
    with parsing(origin):
        values = np.loadtxt([row[3] for row in rows], np.float32, delimiter=",", ndmin=2)
    return checked_matrix(values, origin)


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


def _places(numbers: pd.Index, wanted: Any, source: Source) -> NDArray[Any]:
    places: NDArray[Any] = numbers.get_indexer(wanted)
    if (places < 0).any():
        row = int(places.argmin())
        raise InputError(f"{source.name}, row {row + 1}: node.dat has no node {wanted[row]}.")
    return places


def _labels(
    files: Mapping[str, Source],
    numbers: pd.Index,
    kinds: NDArray[Any],
    within: NDArray[Any],
    about: Mapping[str, Any],
    codes: NDArray[Any],
) -> dict[int, tuple[Labels, Split]]:
    """By type. There are no validation nodes, so training nodes will serve."""
    entries = []
    for part, source in enumerate(files.get(name) for name in ("label.dat", "label.dat.test")):
        rows = [row for row in _rows(source) if row[3]] if source else []
        places: Any = _places(numbers, [row[1] for row in rows], source) if source else []
        with parsing(source and source.name):
            for row, place in zip(rows, places, strict=True):
                entries += [(part, place, int(np.uint32(cell))) for cell in row[3].split(",")]
    parts, nodes, classes = np.array(entries, int).reshape(-1, 3).T
    found = {}
    for kind in np.unique(kinds[nodes]).tolist():
        own, count = kinds[nodes] == kind, max(int(classes.max()) + 1, 2)
        limits.check_limit("classes in label.dat", count, limits.CLASSES)
        members = np.zeros(((kinds == kind).sum(), count), bool)
        members[within[nodes[own]], classes[own]] = True
        values, numbered = labels_from_array(members, "label.dat")
        given = about["label.dat"].get(str(codes[kind]), {})
        named = tuple(str(given.get(each, each)) for each in numbered)
        train, test = (np.unique(within[nodes[own & (parts == part)]]) for part in (0, 1))
        labels = Labels(values, named if len(set(named)) == count else numbered)
        found[kind] = labels, Split(train, train[:0], test)
    return found
