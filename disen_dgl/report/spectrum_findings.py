"""A spectrum as plain values, as sentences and as a table, for the command and the page."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.data.container import GraphData
from disen_dgl.data.node_columns import display_names
from disen_dgl.factors.descriptions import classes_of
from disen_dgl.factors.spectra import ModelSpectrum
from disen_dgl.report.spectrum_meaning import listed_sizes, meaning
from disen_dgl.spectral.analysis import KERNIGHAN_LIN_EDGES, Spectrum, partitions_of
from disen_dgl.spectral.eigenpairs import localization, restricted
from disen_dgl.spectral.groups import GROUPED_EDGES
from disen_dgl.spectral.partitions import OUTSIDE

PARTITION_NAMES = {
    "sign": "Cut by sign",
    "sweep": "Best sweep cut",
    "kernighan_lin": "Kernighan-Lin",
    "parts": "Separate parts",
    "groups": "Groups found",
    "clusters": "Spectral clusters",
}
_COLUMNS = {
    "sweep": "sweep_side",
    "kernighan_lin": "kernighan_lin_side",
    "parts": "part",
    "groups": "group",
    "clusters": "cluster",
}
_SHOWN = 20


def findings(data: GraphData, spectrum: Spectrum, model: ModelSpectrum | None) -> dict[str, Any]:
    fiedler, agreement = spectrum.fiedler, spectrum.agreement(classes_of(data)[0])
    noise = spectrum.noise if model else None
    return {
        "answers": [answer._asdict() for answer in meaning(data, spectrum)],
        "graph": data.name,
        "nodes": len(data.ids),
        "self_loops": spectrum.self_loops,
        "eigenvalues": spectrum.eigenpairs.values.tolist(),
        "localization": localization(spectrum.eigenpairs.vectors).tolist(),
        "residual": spectrum.eigenpairs.residual,
        "components": spectrum.components,
        "largest_component": {
            "nodes": len(fiedler.nodes),
            "eigenvalues": spectrum.largest.values.tolist(),
        },
        "gap": spectrum.gap,
        "fiedler": {
            **{key: getattr(fiedler, key) for key in ("value", "unique", "localization", "fringe")},
            "nodal_domains": spectrum.nodal_domains,
        },
        "cuts": {
            name: {
                **{key: getattr(cut, key) for key in ("sizes", "links", "weight", "conductance")},
                "agreement": agreement.get(name),
            }
            for name, cut in spectrum.cuts.items()
        },
        "parts": _groups(spectrum.parts, agreement.get("parts")),
        "groups": _groups(spectrum.groups, agreement.get("groups")),
        "clusters": _groups(spectrum.clusters, agreement.get("clusters")),
        "groups_left_out": bool(restricted(spectrum.links, fiedler.nodes).nnz > 2 * GROUPED_EDGES),
        "model": model and asdict(model, dict_factory=_with_lists),
        "noise": noise and asdict(noise, dict_factory=_with_lists),
    }


def sentences(found: dict[str, Any]) -> list[str]:
    fiedler, largest = found["fiedler"], found["largest_component"]
    lines = [f"Leading eigenvalues of S: {_values(found['eigenvalues'])}"]
    if found["components"] > 1:
        lines += [
            f"{found['components']:,} components. The gap and the cuts are of the largest, with "
            f"{largest['nodes']:,} of {found['nodes']:,} nodes.",
            f"Its leading eigenvalues: {_values(largest['eigenvalues'])}",
        ]
    else:
        lines.append(f"1 component, of {found['nodes']:,} nodes.")
    lines.append(
        f"Gap: {found['gap']:.4g}. The Fiedler vector has {fiedler['nodal_domains']} nodal "
        f"domains, and 90% of its energy on {fiedler['localization']:,} nodes."
    )
    if not fiedler["unique"]:
        lines.append("It is not unique: its eigenvalue is repeated, so its cut is one of many.")
    lines += [_cut_sentence(name, cut) for name, cut in found["cuts"].items()]
    if "kernighan_lin" not in found["cuts"]:
        lines.append(f"Kernighan-Lin is left out above {KERNIGHAN_LIN_EDGES:,} edges.")
    if found["groups_left_out"]:
        lines.append(f"Groups are not counted above {GROUPED_EDGES:,} edges: try --clusters.")
    for name in ("parts", "groups", "clusters"):
        if groups := found[name]:
            sizes = listed_sizes(groups["sizes"])
            lines.append(f"{PARTITION_NAMES[name]}: {sizes} nodes{_agreement(groups)}.")
    return lines + (_model_sentences(found) if found["model"] else [])


def node_table(data: GraphData, spectrum: Spectrum) -> pd.DataFrame:
    """Return a row for each id. Outside the largest component, fiedler and the sides are blank."""
    outside, names = spectrum.cuts["sign"].side == OUTSIDE, display_names(data)
    sides = {
        key: pd.arrays.IntegerArray(each, each == OUTSIDE)
        for key, each in partitions_of(spectrum).items()
    }
    columns = {
        "fiedler": np.where(outside, np.nan, spectrum.fiedler.vector),
        "side": sides["sign"],
        **{f"u_{rank}": vector for rank, vector in enumerate(spectrum.eigenpairs.vectors.T, 1)},
        **{column: sides[key] for key, column in _COLUMNS.items() if key in sides},
        **({} if names is None else {"name": names.array}),
    }
    return pd.DataFrame(columns, data.ids.rename("id"))


def _groups(numbers: NDArray[Any] | None, agreement: Any) -> dict[str, Any] | None:
    if numbers is None:
        return None
    return {"sizes": np.bincount(numbers[numbers != OUTSIDE]).tolist(), "agreement": agreement}


def _cut_sentence(name: str, cut: dict[str, Any]) -> str:
    across = f"{cut['links']:,} {'link' if cut['links'] == 1 else 'links'} across"
    if cut["weight"] != cut["links"]:
        across += f" of weight {cut['weight']:,.6g}"
    return (
        f"{PARTITION_NAMES[name]}: {cut['sizes'][0]:,} and {cut['sizes'][1]:,} nodes, {across}, "
        f"conductance {cut['conductance']:.4f}{_agreement(cut)}."
    )


def _agreement(partition: dict[str, Any]) -> str:
    scores = partition["agreement"]
    text = "; matches {matched:.1%} of labels one to one, adjusted Rand {adjusted_rand:.2f}"
    return text.format(**scores) if scores else ""


def _model_sentences(found: dict[str, Any]) -> list[str]:
    model, count = found["model"], len(found["largest_component"]["eigenvalues"])
    profiles = {"The model's hidden layer": model["hidden"], "The model's logits": model["logits"]}
    if found["noise"]:
        profiles["Random values, to compare with"] = found["noise"]
    lines = [
        f"{name}: mean frequency {profile['frequency']:.3f}; "
        f"{profile['fiedler_share']:.1%} of the energy along the Fiedler vector, and "
        f"{profile['leading_share']:.1%} in the leading {count} eigenvectors."
        if profile
        else f"{name}: the same for all nodes, apart from their degrees."
        for name, profile in profiles.items()
    ]
    return lines + [
        f"Channel {number}: a mean probability of {channel['share']:.1%} on the edges, gap "
        f"{1 - channel['eigenvalues'][1]:.4g}; overlap with the graph's Fiedler vector "
        f"{channel['fiedler_overlap']:.2f}, and with its leading ones "
        f"{channel['leading_overlap']:.2f}."
        for number, channel in enumerate(model["channels"])
    ]


def _values(values: list[float]) -> str:
    shown = " ".join(f"{round(value, 4) + 0:.4f}" for value in values[:_SHOWN])
    return shown + f" ... {values[-1]:.4f}" * (len(values) > _SHOWN)


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: each.tolist() if isinstance(each, np.ndarray) else each for key, each in fields}
