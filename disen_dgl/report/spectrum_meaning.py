"""What a graph's spectrum means for its user, in plain sentences.

A finding has to be large enough to matter, by a rule of thumb, and has to beat chance.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.report.excerpt import shortened
from disen_dgl.report.sides import SidesAndClasses, sides_and_classes
from disen_dgl.report.templates import percent
from disen_dgl.spectral.analysis import Spectrum
from disen_dgl.spectral.chance import cut_beats_chance, parts_beat_chance
from disen_dgl.spectral.eigenpairs import restricted
from disen_dgl.spectral.groups import shares_inside
from disen_dgl.spectral.homophily import (
    likeness_beats_chance,
    neighbour_likeness,
    two_step_likeness,
    unweighted_links,
)

# Rules of thumb, which docs/reference/methods.md lists.
_STRONG, _WEAK = 0.3, 0.1  # correlations of labels
_CLEAR_CUT, _LOOSE_CUT = 0.1, 0.25  # conductances
_CLOSE_FIT, _SOME_FIT = 0.6, 0.2  # of the way from chance to all nodes lying with their class
_NEARLY_ALL = 0.95  # of the nodes, in the largest component
_FEWEST_PAIRS = 10
_NAMED_CLASSES = 3
_LISTED_SIZES = 20


class Answer(NamedTuple):
    headline: str
    evidence: str
    finding: bool = False  # whether it claims more than chance could give


def meaning(data: GraphData, spectrum: Spectrum) -> list[Answer]:
    """Say whether labels follow the graph, how it divides, and whether that is by class."""
    answers, classes = [_smoothing(data, spectrum)], classes_of(data)[0]

    def compare(groups: NDArray[Any] | None, noun: str) -> None:
        if groups is not None and (compared := sides_and_classes(groups, classes)):
            answers.append(against_classes(compared, data.class_names, noun))

    if spectrum.parts is not None:
        answers.append(_parts(spectrum, spectrum.parts))
        compare(spectrum.parts, "part")
    elif len(spectrum.fiedler.nodes) < _NEARLY_ALL * len(data.ids):
        answers.append(_components(spectrum))
    if spectrum.groups is not None:
        answers.append(_groups(spectrum, spectrum.groups))
        compare(spectrum.groups, "group")
    # A graph in parts or groups divides between them, so a cut is news only if it is good.
    cut = spectrum.cuts["sign"]
    if spectrum.groups is None or cut.conductance <= _CLEAR_CUT:
        division = _division(spectrum)
        if division.finding or (spectrum.parts is None and spectrum.groups is None):
            answers.append(division)
            compare(None if cut.lopsided else cut.side, "side")
    compare(spectrum.clusters, "cluster")
    return answers


def against_classes(compared: SidesAndClasses, names: Sequence[str], noun: str) -> Answer:
    """Say how well the groups, which ``noun`` may call sides or clusters, follow the classes."""
    counts, unplaced = compared.counts, compared.unplaced
    total, fitting = counts.sum(), counts[compared.fits].sum()
    misplaced = compared.disagrees.sum()
    disagree = "disagrees with its" if misplaced == 1 else "disagree with their"
    evidence = (
        f"Of {total:,} labelled nodes, {fitting:,} lie where their class does, and "
        f"{misplaced:,} {disagree} {noun}."
    )
    if len(unplaced):
        listed = _listed([repr(shortened(names[each], 40)) for each in unplaced], _NAMED_CLASSES)
        which = "a class that fits" if len(unplaced) == 1 else f"{len(unplaced)} classes that fit"
        evidence += f" The other {counts[unplaced].sum():,} are of {which} no {noun}: {listed}."
    if compared.gain < _SOME_FIT:
        return Answer(
            f"The {noun}s do not follow the classes.",
            f"{evidence} That is little better than on {noun}s drawn at random.",
        )
    if not compared.beats_chance():
        return Answer(
            f"Chance could explain how the classes lie on the {noun}s.",
            f"{evidence} Shuffled labels can fit the {noun}s as well.",
        )
    verb = "follow" if compared.gain >= _CLOSE_FIT else "partly follow"
    return Answer(f"The {noun}s {verb} the classes.", evidence, finding=True)


def listed_sizes(sizes: Sequence[int]) -> str:
    return _listed([f"{size:,}" for size in sizes], _LISTED_SIZES)


def _listed(words: Sequence[str], most: int) -> str:
    if len(words) > most:
        return ", ".join([*words[:most], "..."])
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _smoothing(data: GraphData, spectrum: Spectrum) -> Answer:
    labels, known = _labels(data)
    if not known.any():
        return Answer(
            "Without labels, there is no telling whether smoothing will help.",
            "To find out, give a table of nodes with --nodes FILE, and its column with --label.",
        )
    links = unweighted_links(spectrum.S)
    near = neighbour_likeness(links, labels, known)
    if near and near.support < _FEWEST_PAIRS:
        near = None
    correlation = near.correlation if near else 0
    if near is None:
        evidence = "Too few links join labelled nodes to compare their labels."
    elif data.class_names and not data.multilabel:
        evidence = (
            f"Of {near.support:,} links between labelled nodes, {percent(near.observed)} stay "
            f"within a class, where chance would give {percent(near.chance)}."
        )
    else:
        evidence = (
            f"Over {near.support:,} links, the labels of the two ends correlate at "
            f"{correlation:.2f}, where 0 is chance and 1 is always equal."
        )
    alike = correlation >= _WEAK
    follows = alike and likeness_beats_chance(neighbour_likeness, links, labels, known)
    if follows and correlation >= _STRONG:
        return Answer(
            "The labels follow the graph, so smoothing along links should help.",
            f"{evidence} Smoothing is what a GCN does: it averages each node with its neighbours.",
            finding=True,
        )
    far = two_step_likeness(links, labels, known)
    if (
        far
        and far.support >= _FEWEST_PAIRS
        and far.correlation >= max(_WEAK, correlation)
        and likeness_beats_chance(two_step_likeness, links, labels, known)
    ):
        return Answer(
            "The labels follow the graph at two steps, so a model needs two layers to gain by it.",
            f"{evidence} The labels of nodes with a common neighbour correlate at "
            f"{far.correlation:.2f}, where 0 is chance and 1 is always equal.",
            finding=True,
        )
    if follows:
        headline = "The labels follow the graph weakly, so smoothing may help a little."
    elif alike or near is None:
        headline = "There is no telling whether smoothing will help."
    else:
        headline = "The labels do not follow the graph, so smoothing alone is unlikely to help."
    if alike and not follows:
        evidence += " Shuffled labels can be as alike."
    evidence += " Run disen compare to see what a model gains by the links."
    return Answer(headline, evidence, follows)


def _labels(data: GraphData) -> tuple[sparse.csr_array, NDArray[np.bool_]]:
    """Return a row of numbers for each node's label, and which nodes have one."""
    if data.labels.is_floating_point():
        # Ranks, so that a few huge values do not decide.
        ranks = rankdata(data.labels.numpy(), nan_policy="omit") / len(data.ids)
        return sparse.csr_array(np.nan_to_num(ranks)[:, None]), ~np.isnan(ranks)
    members = classes_of(data)[1].astype(float)
    return members, np.diff(members.indptr) > 0


def _parts(spectrum: Spectrum, parts: NDArray[Any]) -> Answer:
    sizes = np.bincount(parts[parts >= 0]).tolist()
    headline = f"The graph falls into {len(sizes):,} separate parts"
    evidence = f"They have {listed_sizes(sizes)} nodes, and no link joins them."
    if rest := len(parts) - sum(sizes):
        evidence += f" Smaller components hold {_counted(rest, 'more node')}."
    if parts_beat_chance(spectrum.links):
        return Answer(f"{headline}.", evidence, finding=True)
    return Answer(
        f"{headline}, which chance could explain.",
        f"{evidence} A random graph with the same degrees can fall apart as much.",
    )


def _components(spectrum: Spectrum) -> Answer:
    sizes = np.sort(np.bincount(connected_components(spectrum.links, directed=False)[1]))[::-1]
    return Answer(
        f"The graph has {len(sizes):,} components, and the largest holds "
        f"{percent(sizes[0] / sizes.sum())} of the nodes.",
        f"No link joins one component to another. The largest has {sizes[0]:,} nodes, and the "
        f"next {sizes[1]:,}. The groups and cuts are of the largest alone.",
    )


def _groups(spectrum: Spectrum, groups: NDArray[Any]) -> Answer:
    links, own = restricted(spectrum.links, spectrum.fiedler.nodes), groups[groups >= 0]
    sizes = np.bincount(own)
    inside, expected = shares_inside(
        links, [np.flatnonzero(own == each) for each in np.unique(own)]
    )
    whole = "graph" if spectrum.components == 1 else "largest component"
    what = "links stay" if np.all(links.data == 1) else "links' weight stays"
    return Answer(
        f"The {whole} has about {len(sizes):,} groups.",
        f"They have {sizes[-1]:,} to {sizes[0]:,} nodes, and {percent(inside)} of the {what} "
        f"within a group, where chance would give {percent(expected)}.",
        finding=True,
    )


def _division(spectrum: Spectrum) -> Answer:
    cut, fiedler = spectrum.cuts["sign"], spectrum.fiedler
    whole = "graph" if spectrum.components == 1 else "largest component"
    evidence, finding = _main_cut(spectrum), False
    if cut.lopsided:
        headline = "The main cut only marks a small outlying group."
    elif cut.conductance > _LOOSE_CUT:
        headline = f"The main cut finds no clear halves in the {whole}."
    elif finding := cut_beats_chance(spectrum.links, cut, spectrum.self_loops):
        clearly = "clearly" if cut.conductance <= _CLEAR_CUT else "loosely"
        headline = f"The {whole} divides {clearly} in two."
    else:
        headline = "The main cut is no clearer than a random graph's can be."
        evidence = f"Nodes of the same degrees, linked at random, can divide as well. {evidence}"
    if rest := spectrum.S.shape[0] - len(fiedler.nodes):
        evidence += f" It leaves out {_counted(rest, 'node')} that no path leads to."
    if not fiedler.unique:
        evidence += " The spectrum offers other cuts just as much."
    if not finding and spectrum.clusters is None:
        evidence += " To look for other groups, pass --clusters with their number."
    return Answer(headline, evidence, finding)


def _main_cut(spectrum: Spectrum) -> str:
    cut, links = spectrum.cuts["sign"], restricted(spectrum.links, spectrum.fiedler.nodes)
    sentence = (
        f"One side has {_counted(cut.sizes[0], 'node')} and the other {cut.sizes[1]:,}. "
        f"The cut goes through {cut.links:,} of the {_counted(links.nnz // 2, 'link')}"
    )
    if np.all(links.data == 1):
        return f"{sentence}."
    return f"{sentence}, and {cut.weight:,.6g} of their weight of {links.sum() / 2:,.6g}."


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
