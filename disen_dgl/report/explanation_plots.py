"""The plots of the explanation's page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

_MOST_TICKS = 10


def correlations(axes: Axes, matrix: NDArray[Any], channels: int) -> None:
    image = axes.imshow(matrix, cmap="Blues", vmin=0, extent=(0, channels, channels, 0))
    off_diagonal = matrix[~np.eye(len(matrix), dtype=bool)]
    image.set_clim(0, np.quantile(off_diagonal, 0.99) if off_diagonal.any() else 1)
    axes.figure.colorbar(image, ax=axes, label="absolute correlation", extend="max")
    shown = np.arange(0, channels, -(-channels // _MOST_TICKS))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(shown + 0.5, [str(channel) for channel in shown])
        axis.set_label_text("channel")
    axes.grid(False)


def spectra(
    axes: Axes, values: Mapping[int | None, NDArray[Any]], reasons: Sequence[Mapping[str, str]]
) -> None:
    for factor, curve in values.items():
        ranks = np.arange(1, len(curve) + 1)
        if factor is None:
            axes.plot(ranks, curve, "--", color="black", label="all links alike (dashed)")
        else:
            reason = reasons[factor]
            axes.plot(ranks, curve, ".-", color=reason["colour"], label=reason["name"])
    axes.set(xlabel="rank", ylabel="eigenvalue")
