"""The saved model: a folder with ``model.json`` and one safetensors file.

The JSON names the weights, which are named after their checksum. Replacing the JSON
therefore replaces the model in one step. docs/reference/formats.md describes the format.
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
from disen_dgl.errors import InputError
from disen_dgl.io.files import parsing
from disen_dgl.io.formats import StoredFormat
from disen_dgl.io.writing import check_destination, is_draft, new_folder, replacing
from disen_dgl.nn.network import Sizes, Trainable
from disen_dgl.nn.registry import with_weights
from disen_dgl.storage.migrations import migrated
from disen_dgl.training.renames import migrated_settings, migrated_weight_name
from disen_dgl.training.settings.groups import Settings
from disen_dgl.training.task import Target

FORMAT = StoredFormat("model", 5)
_JSON = "model.json"
_SPLITS, _ARRAYS = "splits/", "arrays/"
_COMPANION, _COMPANION_IN_FORMAT_4 = "companion", "namer"
_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


@dataclass(frozen=True)
class Description:
    """All of a model but its weights.

    Attributes:
        splits: The hashed ids of training's nodes. There are none before format 3.
        profile: What ``profile_of`` said of training's graph. There is none before format 4.
    """

    settings: Settings
    schema: Schema
    target: Target
    scores: dict[str, Any]
    splits: Mapping[str, Tensor] = field(default_factory=dict)
    profile: Mapping[str, Any] = field(default_factory=dict)


class StoredModel(NamedTuple):
    """The best restart's network comes first.

    Attributes:
        companion: Names the reasons for links, or is a blend's second network.
        arrays: Whatever else the model has learned, by name.
    """

    networks: Sequence[Trainable]
    description: Description
    companion: "StoredModel | None" = None
    arrays: Mapping[str, Tensor] = {}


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


def save(model: StoredModel, folder: Path, overwrite: bool) -> None:
    check_model_destination(folder, overwrite)
    kept = {str(place): network for place, network in enumerate(model.networks)}
    sets = list(kept)
    if model.companion:
        kept[_COMPANION] = model.companion.networks[0]
    tensors = {
        f"{place}/{name}": each.cpu().contiguous()
        for place, network in kept.items()
        for name, each in network.state_dict().items()
    }
    tensors |= {_SPLITS + name: hashes for name, hashes in model.description.splits.items()}
    tensors |= {_ARRAYS + name: each for name, each in model.arrays.items()}
    weights = safetensors.torch.save(tensors)
    checksum = hashlib.sha256(weights).hexdigest()
    about = {"file": f"weights-{checksum[:12]}.safetensors", "sha256": checksum, "sets": sets}
    try:  # what could not be opened again is not written
        stored = json.loads(json.dumps(_stored(model, about)))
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


def load(folder: Path) -> StoredModel:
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
        tensors = {migrated_weight_name(key): loaded.pop(key).clone() for key in list(loaded)}
        companion = None
        for name in {_COMPANION, _COMPANION_IN_FORMAT_4} & stored.keys():
            own = _with_schema(stored[name], description.schema)
            companion = StoredModel(_networks(own, [name], tensors), own)
        description = replace(description, splits=_under(_SPLITS, tensors))
        networks = _networks(description, stored["weights"]["sets"], tensors)
        return StoredModel(networks, description, companion, _under(_ARRAYS, tensors))


def _networks(
    description: Description, sets: list[str], tensors: dict[str, Any]
) -> list[Trainable]:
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


def _stored(model: StoredModel, weights: dict[str, Any]) -> dict[str, Any]:
    description, companion = model.description, model.companion
    return {
        "format": FORMAT.newest,
        "written_by": f"disen_dgl {__version__}",
        "weights": weights,
        **_without_schema(description),
        **({_COMPANION: _without_schema(companion.description)} if companion else {}),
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
    return Description(
        Settings(**migrated_settings(stored["settings"])), schema, target, stored["scores"]
    )
