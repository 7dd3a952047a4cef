"""No package uses another's private names. import-linter holds the direction of the imports."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "disen_dgl"
OF_LIBRARIES = {"_C", "_graph", "_version"}  # torch's and DGL's, which we happen to define too


def private(name):
    return name.startswith("_") and not name.endswith("__")


def defined_and_used(source):
    """The private names that a file defines, and those that it takes from other objects."""
    defined, used = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute):
            own = isinstance(node.value, ast.Name) and node.value.id == "self"
            (defined if own and isinstance(node.ctx, ast.Store) else used).add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            used.update(each.name for each in node.names)
    return set(filter(private, defined)), set(filter(private, used))


def trespasses(sources):
    """From pairs of a package and a source, the names that only other packages define."""
    defined, used = defaultdict(set), defaultdict(set)
    for package, source in sources:
        own, taken = defined_and_used(source)
        defined[package] |= own
        used[package] |= taken
    ours = set().union(*defined.values()) - OF_LIBRARIES
    return {(each, name) for each in used for name in (used[each] & ours) - defined[each]}


def test_no_package_or_benchmark_uses_anothers_private_names():
    files = {path: path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    files |= {
        path: name for name in ("benchmarks", "examples") for path in ROOT.glob(f"{name}/*.py")
    }
    assert trespasses((package, path.read_text()) for path, package in files.items()) == set()


@pytest.mark.parametrize("use", ["thing._inner", "from a import _inner"])
def test_such_a_use_is_found(use):
    assert trespasses([("a", "_inner = 1"), ("b", use)]) == {("b", "_inner")}
