"""What a column's name says of its part in a table of edges or nodes."""

import re
from collections.abc import Iterable

from disen_dgl.data.options import Options
from disen_dgl.data.tables.numbers import TIME_NAME
from disen_dgl.data.tables.table import ROW_NAMES, Table, plain_name

WEIGHT_NAMES = ("weight", "weights", "edge weight")
ID_SPACE = re.compile(r":(?:START_|END_)?ID\((.+)\)")  # as in Neo4j's :START_ID(Person)
ID_ENDING = re.compile(r"(?:[\W_]+(?i:id|idx|no|nr|index|key)|(?<=[a-z])(?:Id|ID)|(?i:id))$")
KINDS, IDS, TWINS = 1, 2, 3  # as user and item, a_id and b_id, or protein1 and protein2

_STEMS = [("source", "target"), ("src", "dst"), ("src", "dest"), ("source", "destination")]
_STEMS += [("from", "to"), ("start", "end"), ("origin", "destination"), ("sender", "receiver")]
_STEMS += [("sender", "recipient"), ("follower", "followee"), ("citing", "cited"), ("src", "tgt")]
_ENDINGS = ("", "id", "node", "nodeid", "name", "vertex")
_PAIRS = [(first + ending, second + ending) for first, second in _STEMS for ending in _ENDINGS]
_PAIRS += [("id1", "id2"), ("nodea", "nodeb"), ("node1", "node2"), ("vertex1", "vertex2")]
_PAIRS += [("outv", "inv"), ("subject", "object"), ("head", "tail")]
# Two names that differ by one of these, as protein1 and protein2 do, hold one kind of node.
_TWINS = [*_STEMS, *map(tuple, ("12", "01", "ab", "uv", "ij")), ("er", "ee"), ("left", "right")]
_TWINS += [("winner", "loser"), ("buyer", "seller"), ("lender", "borrower"), ("home", "away")]
_TWINS += [("ego", "alter"), ("parent", "child"), ("first", "second")]
_ROW_NUMBERS = r"(?:edge|link|row|line)(?:id|no|nr|num|number|index)?|index|idx|#"
_NO_END = re.compile(
    rf"{_ROW_NUMBERS}|layer(?:id)?|relation|(?:edge|link)type|"
    r".*(?:weight|amount|rating|score|price|cost|distance|duration|quantity|strength)|count|value|w"
)
_REMARK = re.compile(r".*(?:type|kind|label|comment|text|note|status|description|role|title)s?")
# Columns named from two different groups hold different kinds of node.
_GROUPS = [
    "user u customer client member person people student author actor director player patient "
    "doctor employee reviewer viewer buyer shopper visitor reader donor investor voter developer",
    "item i product movie film book song track album article paper post video game app ad sku isbn "
    "asin news document doc recipe anime repo repository question joke",
    "course class subject skill tag topic keyword genre category word term",
    "group club team company organisation organization school business store shop merchant "
    "restaurant hotel venue event project committee",
    "drug compound chemical",
    "disease symptom diagnosis",
    "gene protein",
    "plant",
    "pollinator",
]
_GROUP_OF = {word: number for number, words in enumerate(_GROUPS) for word in words.split()}
# A column with one of these words holds nodes of the same kind as the other column.
_RELATIVE = re.compile(
    r"(?m)friend|source|target|src|dst|dest|from|^to(?:$|_)|start|end|parent|child|follow|manag|boss|"
    r"supervis|mentor|neighbo|contact|partner|other|peer|cit(?:e|ing|at)|ref|repl|relat|similar|"
    r"next|prev|send|receiv|recipient|link"
)
# What programs keep for themselves, by the columns that give each program away.
_BOOKKEEPING = {
    "Cytoscape's": ({"SUID"}, r"SUID|selected|shared name|shared interaction"),
    "NodeXL's": (
        {"Opacity", "Visibility"},
        r"Color|Width|Style|Shape|Size|Opacity|Image File|Visibility|Label \w+ ?\w*|Tooltip|"
        r"Layout Order|[XY]|Locked\?|Polar \w+|ID|Dynamic Filter|Add Your Own Columns Here",
    ),
    "marked :IGNORE": (set(), r".*:IGNORE(?: \d+)?"),
}


def end_pairs(options: Options, has_header: bool) -> list[tuple[str, str]]:
    """Return a model's names for the ends, and then the usual ones."""
    remembered = (options.resolved.source or "", options.resolved.target or "")
    # Positions mean the same columns only in another table without a header.
    fits = all(remembered) and "".join(remembered).isdigit() != has_header
    return [remembered, *_PAIRS] if fits else _PAIRS


def names_both_ends(options: Options, cells: list[str]) -> bool:
    """Return whether a row has the usual names of the ends, or those that the options give."""
    keys = set(map(plain_name, cells)) - {""}
    names = (options.source, options.target, options.weight, *options.edge_hints.values())
    asked = {key for name in names if name and not (key := plain_name(name)).isdigit()}
    pairs = [set(map(plain_name, pair)) for pair in end_pairs(options, has_header=True)]
    return options.header is not False and any(pair and pair <= keys for pair in (*pairs, asked))


def may_be_end(name: str, others: Iterable[str]) -> bool:
    """Return whether a name is not that of a weight, a time, a layer or an id's description."""
    key = plain_name(name)
    ids = [each for each in others if ID_ENDING.search(each)]
    described = not ID_ENDING.search(name) and describes(name, ids)
    return not (_NO_END.fullmatch(key) or TIME_NAME.fullmatch(key) or described)


def is_remark(name: str) -> bool:
    return bool(_REMARK.fullmatch(plain_name(name)))


def is_row_id(name: str) -> bool:
    return name in ROW_NAMES or bool(re.fullmatch(f"id|{_ROW_NUMBERS}", plain_name(name)))


def describes(name: str, ends: Iterable[str]) -> bool:
    """Return whether a column says more of an end, as ``a_name`` does of ``a_id``."""
    stems = (re.escape(kind_named(end)) for end in ends if not end.isdigit())
    about = r"[\W_]*(?:name|label|title|id)"
    return any(re.fullmatch(stem + about, name.lower()) for stem in stems)


def kind_named(column: str) -> str:
    """Return the kind of node that a column's name speaks of: ``user`` for ``userId``."""
    if space := ID_SPACE.search(column):
        return space[1]
    return (ID_ENDING.sub("", column) or column).lower()


def group_named(column: str) -> int | None:
    kind = kind_named(column).lower()
    return _GROUP_OF.get(kind.removesuffix("s"), _GROUP_OF.get(kind))


def has_own_names(table: Table) -> bool:
    """Return whether the columns have names that are more than 0, 1, 2 or V1, V2 or a, b, c."""
    keys = [plain_name(name) for name in table.names if name not in ROW_NAMES]
    counted = all(re.fullmatch(r"(?:[vxc]|col|column|field)?\d+", key) for key in keys)
    return table.has_header and not counted and keys[:3] != ["a", "b", "c"]


def end_likeness(first: str, second: str) -> int:
    """Return how plainly two names are those of ends, from 0 to ``TWINS``."""
    related = group_named(first) is not None and _RELATIVE.search(second.lower())
    if _are_twins(first, second) or related:
        return TWINS
    ids = [bool(ID_ENDING.search(name) and plain_name(name) != "id") for name in (first, second)]
    kinds = [group_named(name) is not None for name in (first, second)]
    if all(ids):
        return IDS
    return KINDS if all(map(max, ids, kinds)) else 0


def are_one_kind(first: str, second: str) -> bool:
    """Return whether names say that two columns hold the same nodes: ``user`` and ``friend``."""
    ours, theirs = kind_named(first), kind_named(second)
    related = ours in theirs or theirs in ours or _RELATIVE.search(f"{ours}\n{theirs}")
    return bool(related) or _are_twins(first, second)


def _are_twins(first: str, second: str) -> bool:
    keys = [plain_name(kind_named(name)) for name in (first, second)]
    return any(
        (a.startswith(x) and b == y + a[len(x) :]) or (a.endswith(x) and b == a[: -len(x)] + y)
        for x, y in _TWINS
        for a, b in (keys, keys[::-1])
    )


def bookkeeping(table: Table) -> dict[str, str]:
    """Return the columns that a program wrote for itself, each with the reason."""
    return {
        name: reason
        for reason, (signs, own) in _BOOKKEEPING.items()
        if signs <= set(table.names)
        for name in table.names
        if re.fullmatch(own, name)
    }
