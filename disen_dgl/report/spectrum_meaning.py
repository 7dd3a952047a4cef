"""What a graph's spectrum means for its user, in plain sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from disen_dgl.data.container import GraphData
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.report.excerpt import shortened
from disen_dgl.report.sides import SidesAndClasses, sides_and_classes
from disen_dgl.report.templates import percent
from disen_dgl.spectral.analysis import Spectrum
from disen_dgl.spectral.homophily import neighbour_likeness, two_step_likeness, unweighted_links

# Rules of thumb, which docs/spectrum.md lists.
_STRONG, _WEAK = 0.3, 0.1  # correlations of labels
_CLEAR_CUT, _LOOSE_CUT = 0.1, 0.25  # conductances
_CLOSE_FIT, _SOME_FIT = 0.6, 0.2  # of the way from chance to all nodes lying with their class
_FEWEST_PAIRS = 10
_NAMED_CLASSES = 3


class Answer(NamedTuple):
    headline: str
    evidence: str


def meaning(data: GraphData, spectrum: Spectrum) -> list[Answer]:
    """Say whether labels follow the graph, how it divides, and whether that is by class."""
    answers = [_smoothing(data, spectrum), _division(spectrum)]
    classes = classes_of(data)[0]
    sides = None if spectrum.fiedler.fringe else spectrum.cuts["sign"].side
    for noun, groups in (("side", sides), ("cluster", spectrum.clusters)):
        if groups is not None and (compared := sides_and_classes(groups, classes)):
            answers.append(against_classes(compared, data.class_names, noun))
    return answers


def against_classes(compared: SidesAndClasses, names: Sequence[str], noun: str) -> Answer:
    """Say how well the sides or clusters, as ``noun`` calls them, follow the classes."""
    counts, fits, unplaced = compared.counts, compared.fits, compared.unplaced
    total, fitting = counts.sum(), counts[fits].sum()
    by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0))[fits].sum() / total
    gain = (fitting - by_chance) / max(total - by_chance, 1)
    verb = (
        "follow"
        if gain >= _CLOSE_FIT
        else "partly follow"
        if gain >= _SOME_FIT
        else "do not follow"
    )
    misplaced = compared.disagrees.sum()
    disagree = "disagrees with its" if misplaced == 1 else "disagree with their"
    evidence = (
        f"Of {total:,} labelled nodes, {fitting:,} lie where their class does, and "
        f"{misplaced:,} {disagree} {noun}."
    )
    if len(unplaced):
        listed = ", ".join(repr(shortened(names[each], 40)) for each in unplaced[:_NAMED_CLASSES])
        listed += ", ..." * (len(unplaced) > _NAMED_CLASSES)
        which = "a class that fits" if len(unplaced) == 1 else f"{len(unplaced)} classes that fit"
        evidence += f" The other {counts[unplaced].sum():,} are of {which} no {noun}: {listed}."
    return Answer(f"The {noun}s {verb} the classes.", evidence)


def _smoothing(data: GraphData, spectrum: Spectrum) -> Answer:
    labels, known = _labels(data)
    if not known.any():
        return Answer(
            "Without labels, there is no telling whether smoothing will help.",
            "To find out, give a table of nodes with --nodes FILE, and its column with --label.",
        )
    links = unweighted_links(spectrum.S)
    near = neighbour_likeness(links, labels, known)
    if near is None or near.support < _FEWEST_PAIRS:
        correlation, evidence = None, "Too few links join labelled nodes to compare their labels."
    elif data.class_names and not data.multilabel:
        correlation, evidence = (
            near.correlation,
            (
                f"Of {near.support:,} links between labelled nodes, {percent(near.observed)} stay "
                f"within a class, where chance would give {percent(near.chance)}."
            ),
        )
    else:
        correlation, evidence = (
            near.correlation,
            (
                f"Over {near.support:,} links, the labels of the two ends correlate at "
                f"{near.correlation:.2f}, where 0 is chance and 1 is always equal."
            ),
        )
    if correlation is not None and correlation >= _STRONG:
        return Answer(
            "The labels follow the graph, so smoothing along links should help.",
            f"{evidence} Smoothing is what a GCN does: it averages each node with its neighbours.",
        )
    far = two_step_likeness(links, labels, known)
    if far and far.support >= _FEWEST_PAIRS and far.correlation >= max(_WEAK, correlation or 0):
        return Answer(
            "The labels follow the graph at two steps, so a model needs two layers to gain by it.",
            f"{evidence} The labels of nodes with a common neighbour correlate at "
            f"{far.correlation:.2f}, where 0 is chance and 1 is always equal.",
        )
    if correlation is None:
        headline = "There is no telling whether smoothing will help."
    elif correlation >= _WEAK:
        headline = "The labels follow the graph weakly, so smoothing may help a little."
    else:
        headline = "The labels do not follow the graph, so smoothing alone is unlikely to help."
    return Answer(headline, f"{evidence} Run disen compare to see what a model gains by the links.")


def _labels(data: GraphData) -> tuple[sparse.csr_array, NDArray[np.bool_]]:
    """Return a row of numbers for each node's label, and which nodes have one."""
    if data.labels.is_floating_point():
        # Ranks, so that a few huge values do not decide.
        ranks = rankdata(data.labels.numpy(), nan_policy="omit") / len(data.ids)
        return sparse.csr_array(np.nan_to_num(ranks)[:, None]), ~np.isnan(ranks)
    members = classes_of(data)[1].astype(float)
    return members, np.diff(members.indptr) > 0


def _division(spectrum: Spectrum) -> Answer:
    fiedler, cut, nodes = spectrum.fiedler, spectrum.cuts["sign"], spectrum.S.shape[0]
    whole = "graph" if spectrum.components == 1 else "largest component"
    evidence = (
        f"The main cut puts {cut.sizes[0]:,} nodes on one side and {cut.sizes[1]:,} on the other. "
        f"From the side with fewer links, {percent(cut.conductance)} of them lead across."
    )
    if fiedler.fringe:
        headline = "The main cut only marks a small outlying group."
        evidence = (
            f"It rests on {fiedler.localization:,} of {len(fiedler.nodes):,} nodes, and says "
            "little of the rest."
        )
        if spectrum.clusters is None:
            evidence += " To look for larger groups, pass --clusters with their number."
    elif cut.conductance <= _CLEAR_CUT:
        headline = f"The {whole} divides clearly in two."
    elif cut.conductance <= _LOOSE_CUT:
        headline = f"The {whole} divides loosely in two."
    else:
        headline = f"The {whole} has no clear halves."
    if not fiedler.unique:
        evidence += " The spectrum offers other cuts just as much."
    if spectrum.components > 1:
        evidence += (
            f" No path leads to the other {nodes - len(fiedler.nodes):,} nodes, which get no side."
        )
    return Answer(headline, evidence)
