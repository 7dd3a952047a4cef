"""The fused kernels as operators of ``torch.library``, which ``torch.compile`` can trace.

``disen_dgl::route`` and ``disen_dgl::gather`` take a graph as an ``edge_index`` for each
relation, the numbers of the node types at its two ends, and each type's count of sources and of
destinations. Each returns its result and a *token*, an empty tensor. What the forward pass saves
has sizes that depend on the edges, so it is kept under the token and not in the traced graph.
Given any other token, the backward operator computes that again.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from disen_dgl.graph import EdgeIndexGraph
from disen_dgl.routing.backends import choose_backend, module_of
from disen_dgl.routing.compiling import HAS_CUSTOM_OPS
from disen_dgl.routing.spec import RoutingSpec

_GRAPH = "Tensor[] edges, int[] ends, SymInt[] sources, SymInt[] destinations, str backend"
_LEADING = 5  # those arguments
_SAVED: WeakKeyDictionary[Any, tuple[Any, list[Any]]] = WeakKeyDictionary()  # by a token's storage


def graph_arguments(graph: EdgeIndexGraph) -> tuple[list[Any], ...]:
    """Return a graph as the operators take it."""
    ends = [
        number
        for source, _, destination in graph.canonical_etypes
        for number in (graph.srctypes.index(source), graph.dsttypes.index(destination))
    ]
    counts = (list(graph.src_counts.values()), list(graph.dst_counts.values()))
    return graph.edge_indices(), ends, *counts


def _graph(edges: list[Tensor], ends: list[int], *counts: list[int]) -> EdgeIndexGraph:
    relations = zip(ends[::2], range(len(edges)), ends[1::2], strict=True)
    sources, destinations = (dict(enumerate(each)) for each in counts)
    return EdgeIndexGraph(dict(zip(relations, edges, strict=True)), sources, destinations, True)


class _Operator:
    """Registers a kernel's two passes. The last of its ``inputs`` is the edge weights.

    Args:
        inputs, options: The schema of its tensors, and of its other arguments.
        like: Which input has the shape of the result's rows.
        for_kernel: From the options to the last arguments of the kernel's ``forward``.
    """

    def __init__(
        self, name: str, inputs: str, options: str, like: int, for_kernel: Callable[..., Any]
    ) -> None:
        self._name, self._like, self._for_kernel = name, like, for_kernel
        self._inputs = slice(_LEADING, _LEADING + inputs.count("Tensor"))
        arguments = f"{_GRAPH}, {inputs}, {options}, bool for_training"
        forward = torch.library.custom_op(
            f"disen_dgl::{name}",
            self._forward,
            mutates_args=(),
            schema=f"({arguments}) -> (Tensor, Tensor)",
        )
        self._backward_operator = torch.library.custom_op(
            f"disen_dgl::{name}_backward",
            self._backward,
            mutates_args=(),
            schema=f"(Tensor grad, Tensor token, bool for_weight, {arguments}) -> Tensor[]",
        )
        forward.register_fake(self._fake_forward)
        self._backward_operator.register_fake(self._fake_backward)
        forward.register_autograd(self._gradients, setup_context=self._remember)

    def _run(self, *arguments: Any) -> tuple[Tensor, Any, list[Any]]:
        *graph, backend = arguments[:_LEADING]
        inputs, options = arguments[self._inputs], arguments[self._inputs.stop :]
        passes = module_of(choose_backend(backend, inputs[0]), self._name)
        output, setup, saved = passes.forward(_graph(*graph), *inputs, *self._for_kernel(*options))
        # Compiled code may reuse an input's memory, and give the backward pass an equal tensor.
        places = {id(each): place for place, each in enumerate(inputs)}
        return output, setup, [places.get(id(each), each) for each in saved]

    def _forward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        output, setup, saved = self._run(*arguments)
        token = output.new_empty(0)
        if arguments[-1]:
            _SAVED[token.untyped_storage()] = setup, saved
        return output, token

    def _backward(self, grad: Tensor, token: Tensor, for_weight: bool, *given: Any) -> list[Tensor]:
        setup, kept = _SAVED.get(token.untyped_storage()) or self._run(*given[:-1], True)[1:]
        saved = [given[self._inputs][each] if isinstance(each, int) else each for each in kept]
        grads = module_of(given[_LEADING - 1], self._name).backward(setup, saved, grad, for_weight)
        wanted = _with_gradients(given[self._inputs], for_weight)
        return [
            like.new_zeros(like.shape) if each is None else each.contiguous()
            for like, each in zip(wanted, grads, strict=True)
            if like is not None
        ]

    def _fake_forward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        like, destinations = arguments[self._inputs][self._like], arguments[3]
        return like.new_empty(sum(destinations), *like.shape[1:]), like.new_empty(0)

    def _fake_backward(self, grad: Tensor, _: Tensor, for_weight: bool, *given: Any) -> Any:
        wanted = _with_gradients(given[self._inputs], for_weight)
        return [grad.new_empty(each.shape) for each in wanted if each is not None]

    def _remember(self, ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        ctx.mark_non_differentiable(output[1])
        ctx.save_for_backward(output[1], *inputs[self._inputs], *inputs[0])
        ctx.graph, ctx.options = inputs[1:_LEADING], inputs[self._inputs.stop :]

    def _gradients(self, ctx: Any, grad: Tensor, _: Tensor) -> tuple[Any, ...]:
        token, *tensors = ctx.saved_tensors
        count, for_weight = self._inputs.stop - _LEADING, ctx.needs_input_grad[self._inputs][-1]
        inputs, edges = tensors[:count], tensors[count:]
        arguments = (edges, *ctx.graph, *inputs, *ctx.options)
        found = iter(self._backward_operator(grad, token, for_weight, *arguments))
        grads = [None if x is None else next(found) for x in _with_gradients(inputs, for_weight)]
        return [None] * len(edges), *[None] * len(ctx.graph), *grads, *[None] * len(ctx.options)


def _with_gradients(inputs: Sequence[Tensor | None], for_weight: bool) -> list[Tensor | None]:
    return [*inputs[:-1], inputs[-1] if for_weight else None]


if HAS_CUSTOM_OPS:
    _Operator(
        "route",
        "Tensor z_src, Tensor? z_dst, Tensor? bias, Tensor? weight",
        "int iterations, float tau, bool relu, bool normalize",
        like=0,
        for_kernel=lambda *options: (RoutingSpec(*options[:-1]), options[-1]),
    )
    _Operator(
        "gather",
        "Tensor keys, Tensor queries, Tensor values, Tensor? bias, Tensor? weight",
        "float tau",
        like=2,
        for_kernel=lambda *options: options,
    )
