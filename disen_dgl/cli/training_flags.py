"""The settings that ``train``, ``tune`` and ``compare`` take as flags."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

Model = Annotated[
    str | None,
    typer.Option(
        help="residual, disengcn, diffusion, gcn, gat, sage, sgc, mlp, or residual-gcn and the "
        "like; for links, also links-uniform or links-gcn."
    ),
]
Labels = Annotated[bool | None, typer.Option(help="Or learn from the links alone.")]
Epochs = Annotated[int | None, typer.Option(help="The most epochs of a run.")]
Fanout = Annotated[
    str | None,
    typer.Option(metavar="15,10,5", help="Sample this many neighbours in each layer; or 'full'."),
]
BatchSize = Annotated[int | None, typer.Option(help="Training nodes in a batch.")]
Backend = Annotated[
    str | None, typer.Option(help="auto (the default), numba, triton, dgl or torch.")
]
Metric = Annotated[
    str | None,
    typer.Option(
        help="accuracy, micro-f1, macro-f1, roc-auc or average-precision; r2; "
        "for links, hits-at-100, mrr, hard-mrr and others."
    ),
]
Seed = Annotated[int, typer.Option(help="The first run's seed.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SETTING=VALUE", help="Override any setting. Repeatable."),
]


def folds_to_cross_validate(reading: dict[str, Any]) -> int | None:
    """Take ``--folds`` out of the reading options, unless ``--fold`` asks for just one of them."""
    folds: int | None = None if "fold" in reading else reading.pop("folds", None)
    return folds


def settings_from(
    assignments: list[str] | None, reading: Mapping[str, Any], **flags: Any
) -> dict[str, Any]:
    """Return the settings of ``--set``, and of those flags that were given."""
    from disen_dgl.training.settings.groups import check_names
    from disen_dgl.training.settings.parsing import parse_assignments

    assigned = parse_assignments(assignments or [])
    check_names(assigned)
    flags["task"] = reading.get("task")
    return assigned | {name: value for name, value in flags.items() if value is not None}
