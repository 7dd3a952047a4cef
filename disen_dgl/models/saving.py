"""The saved model: a folder with ``model.json`` and one safetensors file.

The JSON names the weights, which are named after their checksum. Replacing the JSON
therefore replaces the model in one step. docs/models.md describes the format.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch

from disen_dgl._version import __version__
from disen_dgl.data.features.schema import (
    Schema,
    schema_from_json,
    schema_to_json,
)
from disen_dgl.errors import InputError, check_choice
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_destination, new_folder, replacing
from disen_dgl.models.migrations import migrated
from disen_dgl.nn.network import Network, Sizes
from disen_dgl.nn.registry import with_weights
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.registry import TASKS
from disen_dgl.training.tasks.task import Target, Task

FORMAT = StoredFormat("model", 3)
_JSON = "model.json"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


@dataclass(frozen=True)
class Description:
    """All of a model but its weights."""

    settings: Settings
    schema: Schema
    target: Target
    num_features: int
    scores: dict[str, Any]

    @property
    def sizes(self) -> Sizes:
        return Sizes(self.num_features, self.target.outputs, len(self.schema.relations))

    @property
    def task(self) -> type[Task]:
        return TASKS[self.target.task]


def check_model_destination(folder: Path, overwrite: bool) -> None:
    if not folder.is_dir():
        if folder.exists():
            raise InputError(f"{folder} is a file, but a model is a folder. Choose another name.")
        check_destination(folder, overwrite=False)
        return
    if (folder / _JSON).exists():
        if not overwrite:
            raise InputError(f"{folder} holds a model. Choose another name, or pass --overwrite.")
    elif any(folder.iterdir()) and not overwrite:
        raise InputError(f"{folder} is not empty. Choose another name, or pass --overwrite.")
    check_destination(folder / _JSON, overwrite=True)


def save(
    networks: Sequence[Network], description: Description, folder: Path, overwrite: bool
) -> None:
    check_model_destination(folder, overwrite)
    if folder.is_dir():
        _write(networks, description, folder)
        return
    with new_folder(folder) as draft:
        _write(networks, description, draft)


def load(folder: Path) -> tuple[list[Network], Description]:
    """Return the networks, of which the best restart's is first, and their description."""
    folder = folder.parent if folder.name == _JSON and folder.is_file() else folder
    if not (folder / _JSON).is_file():
        raise InputError(f"{folder} is no saved model: it has no {_JSON}. Train with --out.")
    with parsing(folder / _JSON):
        stored = json.loads((folder / _JSON).read_text(encoding="utf-8-sig"))
        FORMAT.check(stored["format"], folder)
        if stored.pop("sha256") != _digest(stored):
            raise ValueError("it was changed after it was saved")
        description = _description(migrated(stored))
        if not _WEIGHTS.fullmatch(stored["weights"]["file"]):
            raise ValueError("it names no weights of its own")
    path = folder / stored["weights"]["file"]
    with parsing(path):
        weights = path.read_bytes()
        if hashlib.sha256(weights).hexdigest() != stored["weights"]["sha256"]:
            raise ValueError("its checksum is wrong")
        tensors = safetensors.torch.load(weights)
        networks = []
        for prefix in (f"{name}/" for name in stored["weights"]["sets"]):
            # Copied, since the products' rounding can depend on how memory is aligned.
            own = [key for key in tensors if key.startswith(prefix)]
            state = {key.removeprefix(prefix): tensors.pop(key).clone() for key in own}
            networks.append(with_weights(description.settings, description.sizes, state))
    return networks, description


def _write(networks: Sequence[Network], description: Description, folder: Path) -> None:
    sets = [str(place) for place in range(len(networks))]
    tensors = {
        f"{own}/{name}": each.cpu().contiguous()
        for own, network in zip(sets, networks, strict=True)
        for name, each in network.state_dict().items()
    }
    weights = safetensors.torch.save(tensors)
    checksum = hashlib.sha256(weights).hexdigest()
    name = f"weights-{checksum[:12]}.safetensors"
    stored = _stored(description, {"file": name, "sha256": checksum, "sets": sets})
    replaced = (
        _WEIGHTS.search((folder / _JSON).read_text("latin-1"))
        if (folder / _JSON).exists()
        else None
    )
    with replacing(folder / name) as file:
        file.write(weights)
    with replacing(folder / _JSON) as file:
        file.write(json.dumps({**stored, "sha256": _digest(stored)}, indent=1).encode() + b"\n")
    if replaced and replaced[0] != name:
        (folder / replaced[0]).unlink(missing_ok=True)


def _digest(stored: dict[str, Any]) -> str:
    """Return a checksum of the values, so that line ends and indentation may change."""
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def _stored(description: Description, weights: dict[str, Any]) -> dict[str, Any]:
    # A backend is chosen where a model runs, so that the model opens anywhere.
    settings = replace(description.settings, backend="auto")
    return {
        "format": FORMAT.newest,
        "written_by": f"disen_dgl {__version__}",
        "weights": weights,
        "settings": asdict(settings),
        "scores": description.scores,
        "target": asdict(description.target),
        **schema_to_json(description.schema),
    }


def _description(stored: dict[str, Any]) -> Description:
    target = Target(**{**stored["target"], "classes": tuple(stored["target"]["classes"])})
    check_choice("task", target.task, TASKS)
    schema = schema_from_json(stored)
    return Description(
        Settings(**stored["settings"]), schema, target, schema.width, stored["scores"]
    )
