"""A graph's in-edges in the order that the kernel walks them, and its split over threads."""

import functools
from typing import NamedTuple

import numpy as np

from disen_dgl._dgl import Graph, cached_on
from disen_dgl.routing.cpu.jit import Ints, kernel
from disen_dgl.routing.in_edges import in_edges

# Nodes of like degree are walked together, so that the processor can predict the loops.
# Sorting within windows only keeps the reads and writes of their own rows close together.
_WINDOW = 1024
_SORTED_DEGREES = 32
# A node's own work, in edges.
NODE_COST = 2
# Less work than this, in edges, is not worth waking a thread for.
_SMALLEST_PART = 2048


class Schedule(NamedTuple):
    """CSC with reordered destinations. A *position* is a destination's place in that order."""

    nodes: Ints  # by position: the destination node
    starts: Ints  # by position: its first edge
    sources: Ints  # by edge, in walking order
    edge_ids: Ints  # by edge, in walking order


class Slots(NamedTuple):
    """Where each thread adds up gradients: a slot of its own for each row that it touches.

    That needs no atomics, so the sums repeat bit for bit, and rows that a thread never
    touches cost it no memory.
    """

    of_edge: Ints  # the slot of the edge's source
    of_position: Ints  # the slot of the destination's own row
    first: Ints  # by row: one of its slots, or -1
    following: Ints  # by slot: the next slot of the same row, or -1
    starts: Ints  # by position: the first of the slots that it is the first to touch


class Plan:
    """A schedule divided into parts of equal work, at most one for each thread."""

    def __init__(self, schedule: Schedule, sources: int, threads: int, paired: bool) -> None:
        self.schedule, self.sources = schedule, sources
        # Destinations with a z of their own have their rows after the sources'.
        self.own_offset = sources if paired else 0
        self.rows = max(sources, self.own_offset + len(schedule.nodes))
        cost = schedule.starts + NODE_COST * np.arange(len(schedule.starts))
        self.parts = max(1, min(threads, int(cost[-1]) // _SMALLEST_PART))
        self.bounds = np.searchsorted(cost, np.arange(self.parts + 1) * cost[-1] // self.parts)
        self.degrees = np.split(np.diff(schedule.starts), self.bounds[1:-1])  # by part

    @functools.cached_property
    def reversed(self) -> "Plan":
        """The plan of the same edges, from their destinations to their sources."""
        schedule = _unfilled(np.bincount(self.schedule.sources, minlength=self.sources))
        ends = np.empty_like(schedule.nodes)
        ends[schedule.nodes] = schedule.starts[:-1]
        _reverse(self.schedule, ends, schedule)
        return Plan(schedule, len(self.schedule.nodes), self.parts, paired=False)

    @functools.cached_property
    def slots(self) -> Slots:
        edges, positions = len(self.schedule.sources), len(self.schedule.nodes)
        slots = Slots(
            of_edge=np.empty(edges, np.int64),
            of_position=np.empty(positions, np.int64),
            first=np.full(self.rows, -1, np.int64),
            following=np.empty(min(self.parts * self.rows, edges + positions), np.int64),
            starts=np.zeros(positions + 1, np.int64),
        )
        _fill_slots(self.schedule, self.bounds, self.own_offset, slots)
        return slots


def plan_for(graph: Graph, threads: int, paired: bool) -> Plan:
    def build() -> Plan:
        schedule = cached_on(graph, "schedule", lambda: _build_schedule(graph))
        return Plan(schedule, graph.num_src_nodes(), threads, paired)

    return cached_on(graph, ("plan", threads, paired), build)


def plan_for_rows(count: int, threads: int) -> Plan:
    """Return the plan of some nodes without edges, which is enough to pack their rows."""
    edges = np.empty((2, 0), np.int64)
    schedule = Schedule(np.arange(count), np.zeros(count + 1, np.int64), *edges)
    return Plan(schedule, count, threads, paired=False)


def _build_schedule(graph: Graph) -> Schedule:
    begins, sources, edge_ids = in_edges(graph)
    schedule = _unfilled(begins.diff().numpy())
    _reorder(begins.numpy(), sources.numpy(), edge_ids.numpy(), schedule)
    return schedule


def _unfilled(degrees: Ints) -> Schedule:
    """Return a schedule of nodes with these degrees, and room for their edges."""
    windows = (np.arange(len(degrees)) // _WINDOW).astype(np.uint16)  # small types sort fastest
    order = np.lexsort((np.minimum(degrees, _SORTED_DEGREES).astype(np.uint8), windows))
    starts = np.concatenate([[0], np.cumsum(degrees[order])])
    return Schedule(order, starts, *np.empty((2, starts[-1]), np.int64))


@kernel
def _reverse(schedule: Schedule, ends: Ints, out: Schedule) -> None:
    for position in range(len(schedule.nodes)):
        for edge in range(schedule.starts[position], schedule.starts[position + 1]):
            source = schedule.sources[edge]
            out.sources[ends[source]] = schedule.nodes[position]
            out.edge_ids[ends[source]] = schedule.edge_ids[edge]
            ends[source] += 1


@kernel
def _reorder(begins: Ints, sources: Ints, edge_ids: Ints, schedule: Schedule) -> None:
    for position in range(len(schedule.nodes)):
        shift = begins[schedule.nodes[position]] - schedule.starts[position]
        for edge in range(schedule.starts[position], schedule.starts[position + 1]):
            schedule.sources[edge] = sources[edge + shift]
            schedule.edge_ids[edge] = edge_ids[edge + shift]


@kernel
def _fill_slots(schedule: Schedule, bounds: Ints, own_offset: int, slots: Slots) -> None:
    used = 0
    for part in range(len(bounds) - 1):
        first_of_part = used
        for position in range(bounds[part], bounds[part + 1]):
            stop = schedule.starts[position + 1]
            for edge in range(schedule.starts[position], stop + 1):
                own = edge == stop
                row = own_offset + schedule.nodes[position] if own else schedule.sources[edge]
                if slots.first[row] < first_of_part:
                    slots.following[used] = slots.first[row]
                    slots.first[row] = used
                    used += 1
                if own:
                    slots.of_position[position] = slots.first[row]
                else:
                    slots.of_edge[edge] = slots.first[row]
            slots.starts[position + 1] = used
