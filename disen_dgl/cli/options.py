"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

GraphName = Annotated[
    str,
    typer.Argument(
        metavar="GRAPH", help="karate, cora, citeseer, pubmed, blogcatalog, ppi or pos."
    ),
]
DataDir = Annotated[
    Path | None,
    typer.Option(help="Where benchmarks are looked for before downloading. Default: $DISEN_DATA."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
