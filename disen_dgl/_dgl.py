"""The one import of DGL, with every workaround for its versions.

Importing this module installs the workarounds, so that a user's own ``import dgl`` gets
them too. DGL may be absent, and ``dgl`` here loads it only when one of its names is used.
"""

import contextlib
import copy
import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from disen_dgl.errors import InputError

Graph: TypeAlias = Any  # ours, DGL's or an edge_index; DGL ships no type information
_Value = TypeVar("_Value")

NID, NTYPE, ETYPE = "_ID", "_TYPE", "_TYPE"  # DGL's keys in a graph's data
NO_DGL = "needs DGL, which is not installed. To get it, install disen_dgl on Python 3.10 to 3.12."
CUDA_DGL_INSTALL = (
    "pip install torch==2.4.0 dgl==2.4.0 -f https://data.dgl.ai/wheels/torch-2.4/cu121/repo.html"
)


class _GraphBoltLoader(SourceFileLoader):
    """Loads GraphBolt where it works, and leaves an empty module where it does not.

    DGL 2 imports GraphBolt unconditionally, but GraphBolt is built for a few exact
    torch versions and needs an old torchdata. Message passing and samplers need neither.
    """

    def exec_module(self, module: ModuleType) -> None:
        empty = dict(vars(module))
        try:
            with warnings.catch_warnings():
                # torchdata 0.8 and 0.9 announce, on import, that datapipes will go.
                warnings.simplefilter("ignore")
                super().exec_module(module)
        except Exception as error:  # each mismatch of versions raises another type
            vars(module).clear()
            vars(module).update(empty, load_error=f"{type(error).__name__}: {error}")


class _GraphBoltFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "dgl.graphbolt" else None
        if spec and spec.origin:
            spec.loader = _GraphBoltLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _GraphBoltFinder)
# Without this, DGL's first import prints a notice and writes ~/.dgl/config.json.
os.environ.setdefault("DGLBACKEND", "pytorch")


def has_dgl() -> bool:
    return importlib.util.find_spec("dgl") is not None


def require_dgl(what: str) -> ModuleType:
    """Import DGL, or say that ``what`` needs it."""
    if not has_dgl():
        raise _missing(what)
    module = importlib.import_module("dgl")
    importlib.import_module("dgl.nn.pytorch")  # `import dgl` alone may leave this out
    return module


def _missing(what: str) -> InputError:
    return InputError(f"{what} {NO_DGL}")


class _DGLOnDemand:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # doctest, mock and others probe every global for such names
            raise AttributeError(name)
        module = require_dgl(f"dgl.{name}")
        if name == "distributed":  # from 2.4, DGL leaves it unimported
            return importlib.import_module("dgl.distributed")
        return vars(self).setdefault(name, getattr(module, name))


dgl: Any = _DGLOnDemand()


def is_dgl_graph(value: Any) -> bool:
    """Tell a DGL graph or block without importing DGL."""
    # torch 2.10 cannot trace hasattr on the type of None.
    return value is not None and hasattr(type(value), "multi_update_all")


def graphbolt_error() -> str | None:
    """Return the error for which GraphBolt was left empty, or None if it loaded."""
    return getattr(sys.modules.get("dgl.graphbolt"), "load_error", None)


@functools.cache
def has_cuda() -> bool:
    """Whether this build of DGL can keep a graph on a GPU of this machine."""
    if not (has_dgl() and importlib.import_module("torch").cuda.is_available()):
        return False
    try:
        dgl.graph(([0], [0])).to("cuda")
    except dgl.DGLError:
        return False
    return True


@contextlib.contextmanager
def seeded_sampling(seed: int) -> Iterator[None]:
    """Seed DGL's samplers, and run them on one thread: with more, the draws would not repeat."""
    threads = dgl.utils.get_num_threads()
    try:
        dgl.utils.set_num_threads(1)
        dgl.seed(seed)
        yield
    finally:
        dgl.utils.set_num_threads(threads)


def cached_on(graph: Graph, key: Hashable, build: Callable[[], _Value]) -> _Value:
    """Keep what ``build`` derives from a graph's edges for as long as those edges last.

    DGL has no public hook for this. Its index object is immutable and is replaced when
    a graph is edited in place, and its cache is left out of pickles and deep copies.
    Our own graphs bring their cache, as ``derived``.
    """
    cache = graph.derived if hasattr(graph, "derived") else graph._graph._cache
    entry = ("disen_dgl", key)
    if entry not in cache:
        with importlib.import_module("torch").inference_mode(False):  # training may use it later
            cache[entry] = build()
    value: _Value = cache[entry]
    return value


def unrestricted(graph: Graph) -> Graph:
    """Return the graph, or a shallow copy of it, that may take any sparse format.

    One restricted to CSC, as large graphs often are, can neither list its edges by id
    nor run ``apply_edges``.
    """
    if not is_dgl_graph(graph):
        return graph

    def allow_all() -> Any:
        formats = ["coo", "csr", "csc"]
        allowed = sum(map(len, graph.formats().values()))
        return graph._graph.formats(formats) if allowed < len(formats) else None

    index = cached_on(graph, "unrestricted", allow_all)
    if index is None:
        return graph
    shallow = copy.copy(graph)
    shallow._graph = index
    return shallow
