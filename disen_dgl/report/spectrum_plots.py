"""The spectrum page's plots. None draws more than a few thousand points."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from disen_dgl.factors.spectra import ChannelSpectrum
from disen_dgl.report.excerpt import colour, shortened
from disen_dgl.spectral import eigenvalue_density, localization
from disen_dgl.spectral.analysis import Profile, Spectrum

_POINTS = 3000
_CLASSES = 7
_CHANNELS = 10


def eigenvalues(axes: Axes, spectrum: Spectrum) -> None:
    values = spectrum.eigenpairs.values
    axes.plot(_ranks(values), values, "o", label="whole graph")
    if spectrum.components > 1:
        values = spectrum.largest.values
        axes.plot(_ranks(values), values, "x", label="largest component")
    axes.set(xlabel="rank", ylabel="eigenvalue of S")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def density(axes: Axes, spectrum: Spectrum) -> None:
    shares = eigenvalue_density(spectrum.S)
    axes.stairs(shares[::-1], np.linspace(-1, 1, len(shares) + 1), fill=True)
    axes.set(xlabel="eigenvalue of S", ylabel="share of eigenvalues")


def sorted_fiedler(axes: Axes, spectrum: Spectrum, classes: Any, names: Sequence[str]) -> None:
    fiedler = spectrum.fiedler
    order = fiedler.nodes[fiedler.vector[fiedler.nodes].argsort()]
    ranks = _thinned(len(order))
    _scatter(axes, ranks + 1, fiedler.vector[order[ranks]], classes[order[ranks]], names)
    axes.axhline(0, color="black", linewidth=0.5)
    if fiedler.fringe:
        axes.set_yscale("symlog", linthresh=_linear_range(fiedler.vector[fiedler.nodes]))
    axes.set(xlabel="nodes, sorted by their entry", ylabel="Fiedler vector")


def embedding(axes: Axes, spectrum: Spectrum, classes: Any, names: Sequence[str]) -> None:
    rows = np.random.default_rng(0).permutation(len(spectrum.fiedler.nodes))[:_POINTS]
    second, third = spectrum.largest.vectors[rows, 1:3].T
    _scatter(axes, second, third, classes[spectrum.fiedler.nodes[rows]], names)
    if spectrum.fiedler.fringe:
        axes.set_xscale("symlog", linthresh=_linear_range(second))
        axes.set_yscale("symlog", linthresh=_linear_range(third))
    axes.set(xlabel="Fiedler vector", ylabel="third eigenvector")


def sweep(axes: Axes, spectrum: Spectrum) -> None:
    best = int(spectrum.sweep.argmin())
    places = np.union1d(_thinned(len(spectrum.sweep)), [best])
    axes.plot(places + 1, spectrum.sweep[places], label="each cut")
    axes.plot(best + 1, spectrum.sweep[best], "o", label="best cut")
    axes.set(xlabel="nodes below the threshold", ylabel="conductance", ylim=(0, None))


def spread(axes: Axes, spectrum: Spectrum) -> None:
    sizes = localization(spectrum.largest.vectors)
    axes.bar(_ranks(sizes), sizes)
    size = len(spectrum.fiedler.nodes)
    axes.axhline(size, color="black", linewidth=0.5, label="all nodes of the largest component")
    axes.set(xlabel="eigenvector", ylabel="nodes that hold 90%", yscale="log", ylim=(0.8, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def energy(axes: Axes, profiles: Mapping[str, Profile]) -> None:
    for name, profile in profiles.items():
        centres = (np.arange(len(profile.bands)) + 0.5) * 2 / len(profile.bands)
        axes.plot(centres, profile.bands, "o-", label=name)
    axes.set(xlabel="frequency, 1 - eigenvalue", ylabel="share of energy", xlim=(0, 2))


def channels(axes: Axes, spectrum: Spectrum, spectra: Sequence[ChannelSpectrum]) -> None:
    values = spectrum.largest.values
    axes.plot(_ranks(values), values, color="black", linewidth=3, label="the graph")
    for number, channel in enumerate(spectra[:_CHANNELS]):
        axes.plot(_ranks(values), channel.eigenvalues, ".-", label=f"channel {number}")
    axes.set(xlabel="rank", ylabel="eigenvalue")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _scatter(axes: Axes, x: Any, y: Any, labels: NDArray[Any], names: Sequence[str]) -> None:
    """Draw points, coloured by their class numbers if they have any."""
    size = 16 if len(labels) < 300 else 4
    if not np.any(labels >= 0):
        axes.scatter(x, y, size)
        return
    largest = np.bincount(labels[labels >= 0]).argsort(kind="stable")[::-1][:_CLASSES]
    colours = np.full(len(labels), "lightgrey", object)
    for place in np.sort(largest):
        colours[labels == place] = colour(place)
        # The space keeps a name from being taken for one of Matplotlib's own.
        axes.plot([], [], color=colour(place), label=f" {shortened(names[place], 40)}")
    if not np.isin(labels, largest).all():
        axes.plot([], [], color="lightgrey", label="other or no label")
    order = np.random.default_rng(0).permutation(len(labels))  # so that no class hides the others
    axes.scatter(x[order], y[order], size, colours[order].tolist())


def _ranks(values: NDArray[Any]) -> NDArray[Any]:
    return np.arange(1, len(values) + 1)


def _thinned(count: int) -> NDArray[Any]:
    """Return evenly spaced indices, and all those at both ends, where the outliers are."""
    ends = np.arange(min(count, 100))
    even = np.linspace(0, count - 1, min(count, _POINTS)).round().astype(int)
    return np.unique(np.concatenate([ends, even, count - 1 - ends]))


def _linear_range(values: NDArray[Any]) -> float:
    """Return the power of ten up to which an axis is linear. Outliers beyond it are compressed."""
    size = max(np.median(np.abs(values)), np.abs(values).max() * 1e-3, 1e-12)
    return float(10 ** np.ceil(np.log10(size)))
