"""Keeps ``torch.compile`` out of DGL and the kernels, which it cannot trace.

Nothing here imports the compiler, which takes seconds.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch._compile import _disable_dynamo  # torch.compiler.disable, without its import

from disen_dgl._dgl import is_dgl_graph

_Function = TypeVar("_Function", bound=Callable[..., Any])

HAS_CUSTOM_OPS = hasattr(torch.library, "custom_op")  # from torch 2.4


def tracing() -> bool:
    """Whether this code is being traced, by a torch that has our registered operators."""
    return HAS_CUSTOM_OPS and torch.compiler.is_compiling()


def eager(function: _Function) -> _Function:
    """Run a function as it is, between the compiled parts of its caller."""
    return _eager_if(function, lambda _: True)


def eager_on_dgl(function: _Function) -> _Function:
    """Do so only where an argument is a DGL graph."""
    return _eager_if(function, lambda given: any(is_dgl_graph(x) for x in given))


def _eager_if(function: _Function, applies: Callable[[tuple[Any, ...]], bool]) -> _Function:
    untraced = _disable_dynamo(function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        # Not `tracing()`: from a frame that the compiler gave up, it still enters those below.
        if (tracing() or "torch._dynamo" in sys.modules) and applies(arguments):
            return untraced(*arguments, **keywords)
        return function(*arguments, **keywords)

    # The compiler limits the versions that it keeps of one code object.
    call.__code__ = call.__code__.replace(co_name=function.__name__)
    return cast(_Function, functools.wraps(function)(call))
