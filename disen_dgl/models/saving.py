"""The saved model: a folder with ``model.json`` and one safetensors file.

The JSON names the weights, which are named after their checksum. Replacing the JSON
therefore replaces the model in one step. docs/models.md describes the format.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from torch import Tensor

from disen_dgl._version import __version__
from disen_dgl.data.edge_inputs import edge_input_widths
from disen_dgl.data.features.schema import (
    Schema,
    schema_from_json,
    schema_to_json,
)
from disen_dgl.errors import InputError, check_choice
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_destination, is_draft, new_folder, replacing
from disen_dgl.models.migrations import migrated
from disen_dgl.nn.network import Network, Sizes
from disen_dgl.nn.registry import with_weights
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.tasks.registry import TASKS
from disen_dgl.training.tasks.task import Target, Task

FORMAT = StoredFormat("model", 4)
_JSON = "model.json"
_SPLITS, _NAMER = "splits/", "namer"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


@dataclass(frozen=True)
class Description:
    """All of a model but its own weights.

    Attributes:
        profile: What ``profile_of`` said of training's graph. There is none before format 4.
        namer: For a model of links that was given hints, the model that names its reasons.
    """

    settings: Settings
    schema: Schema
    target: Target
    scores: dict[str, Any]
    splits: Mapping[str, Tensor] = field(default_factory=dict)  # hashed ids; none before format 3
    profile: Mapping[str, Any] = field(default_factory=dict)
    namer: "Namer | None" = None

    @property
    def task(self) -> type[Task]:
        return TASKS[self.target.task]


class Namer(NamedTuple):
    network: Network
    description: Description


def sizes_of(schema: Schema, target: Target) -> Sizes:
    others = target.details.get("sizes", {})
    sizes = Sizes(schema.width, target.outputs, len(schema.relations), others)
    features, summaries = edge_input_widths(schema)
    return sizes._replace(
        edge_features=features, edge_summaries=summaries, narrow_features=schema.narrow_features
    )


def check_model_destination(folder: Path, overwrite: bool) -> None:
    if not folder.is_dir():
        if folder.exists():
            raise InputError(f"{folder} is a file, but a model is a folder. Choose another name.")
        check_destination(folder, overwrite=False)
        return
    if (folder / _JSON).exists():
        if not overwrite:
            raise InputError(f"{folder} holds a model. Choose another name, or pass --overwrite.")
    elif not all(map(is_draft, folder.iterdir())) and not overwrite:
        raise InputError(f"{folder} is not empty. Choose another name, or pass --overwrite.")
    check_destination(folder / _JSON, overwrite=True)


def holds_finished_model(folder: Path) -> bool:
    """Return whether there is a model, other than one that an interrupted training left."""
    return (folder / _JSON).exists() and '"unfinished": true' not in _json_text(folder)


def model_files(path: Path) -> list[Path]:
    """Return the files of the model that a path names, if it names one."""
    files = _folder_of(path).glob("*")
    return [each for each in files if each.name == _JSON or _WEIGHTS.fullmatch(each.name)]


def save(
    networks: Sequence[Network], description: Description, folder: Path, overwrite: bool
) -> None:
    check_model_destination(folder, overwrite)
    kept = {str(place): network for place, network in enumerate(networks)}
    kept |= {_NAMER: description.namer.network} if description.namer else {}
    tensors = {
        f"{place}/{name}": each.cpu().contiguous()
        for place, network in kept.items()
        for name, each in network.state_dict().items()
    }
    tensors |= {_SPLITS + name: hashes for name, hashes in description.splits.items()}
    weights = safetensors.torch.save(tensors)
    checksum, sets = hashlib.sha256(weights).hexdigest(), list(map(str, range(len(networks))))
    name = f"weights-{checksum[:12]}.safetensors"
    try:  # what could not be opened again is not written
        about = {"file": name, "sha256": checksum, "sets": sets}
        stored = json.loads(json.dumps(_stored(description, about)))
        _networks(_description(stored), sets, tensors)
    except (RuntimeError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"The model was changed after training, and cannot be saved: {cause}"
        ) from error
    if folder.is_dir():
        _write(stored, weights, folder)
        return
    with new_folder(folder) as draft:
        _write(stored, weights, draft)


def load(folder: Path) -> tuple[list[Network], Description]:
    """Return the networks, of which the best restart's is first, and their description."""
    folder = _folder_of(folder)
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
        # Copied, since the products' rounding can depend on how memory is aligned.
        loaded = safetensors.torch.load(weights)
        tensors = {key: loaded.pop(key).clone() for key in list(loaded)}
        if _NAMER in stored:
            own = _with_schema(stored[_NAMER], description.schema)
            namer = Namer(_networks(own, [_NAMER], tensors)[0], own)
            description = replace(description, namer=namer)
        description = replace(description, splits=_under(_SPLITS, tensors))
        return _networks(description, stored["weights"]["sets"], tensors), description


def _networks(description: Description, sets: list[str], tensors: dict[str, Any]) -> list[Network]:
    settings, sizes = description.settings, sizes_of(description.schema, description.target)
    return [with_weights(settings, sizes, _under(f"{name}/", tensors)) for name in sets]


def _under(prefix: str, tensors: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}


def _write(stored: dict[str, Any], weights: bytes, folder: Path) -> None:
    path = folder / stored["weights"]["file"]
    earlier = _WEIGHTS.search(_json_text(folder)) if (folder / _JSON).exists() else None
    replaced = folder / earlier[0] if earlier else None
    with replacing(path, mode_of=replaced) as file:
        file.write(weights)
    with replacing(folder / _JSON) as file:
        file.write(json.dumps({**stored, "sha256": _digest(stored)}, indent=1).encode() + b"\n")
    if replaced and replaced != path:
        replaced.unlink(missing_ok=True)


def _folder_of(path: Path) -> Path:
    return path.parent if path.name == _JSON and path.is_file() else path


def _json_text(folder: Path) -> str:
    """Return it unparsed, since the model that is to be replaced may be a damaged one."""
    return (folder / _JSON).read_text("latin-1")


def _digest(stored: dict[str, Any]) -> str:
    """Return a checksum of the values, so that line ends and indentation may change."""
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def _stored(description: Description, weights: dict[str, Any]) -> dict[str, Any]:
    namer = description.namer
    return {
        "format": FORMAT.newest,
        "written_by": f"disen_dgl {__version__}",
        "weights": weights,
        **_without_schema(description),
        **({_NAMER: _without_schema(namer.description)} if namer else {}),
        **schema_to_json(description.schema),
        "profile": description.profile,
    }


def _without_schema(description: Description) -> dict[str, Any]:
    # A backend is chosen where a model runs, so that the model opens anywhere.
    settings = replace(description.settings, backend="auto")
    target = asdict(description.target)
    return {"settings": asdict(settings), "scores": description.scores, "target": target}


def _description(stored: dict[str, Any]) -> Description:
    return replace(_with_schema(stored, schema_from_json(stored)), profile=stored["profile"])


def _with_schema(stored: dict[str, Any], schema: Schema) -> Description:
    target = Target(**{**stored["target"], "classes": tuple(stored["target"]["classes"])})
    check_choice("task", target.task, TASKS)
    return Description(Settings(**stored["settings"]), schema, target, stored["scores"])
