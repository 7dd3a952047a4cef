"""Turns text into vectors with a pretrained sentence encoder, which is an optional extra."""

import functools
import importlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from disen_dgl.errors import InputError

_PROBE = "Which model reads this sentence?"
_PROBED_ENTRIES, _TOLERANCE = 8, 0.005


class Encoder(NamedTuple):
    """A name on the model hub, or a folder. The fingerprint starts its vector of a fixed text."""

    name: str
    width: int
    fingerprint: tuple[float, ...]


def find_encoder(name: str) -> Encoder:
    folder = Path(name).expanduser()
    name = str(folder.resolve()) if folder.is_dir() else name
    probed = _vectors(name, (_PROBE,))[0].astype(float).round(4)
    return Encoder(name, len(probed), tuple(probed[:_PROBED_ENTRIES].tolist()))


def sentence_vectors(encoder: Encoder, cells: pd.Series) -> NDArray[np.float32]:
    """Return a unit vector for each cell, or zeros for a blank one."""
    if not np.allclose(find_encoder(encoder.name).fingerprint, encoder.fingerprint, 0, _TOLERANCE):
        raise InputError(
            f"The text model {encoder.name} is not the one that the model was trained with. "
            "Name a copy of that one with --text-model, or train again."
        )
    codes, distinct = cells.factorize()
    vectors = _vectors(encoder.name, tuple(distinct))
    return np.asarray((vectors * np.asarray(distinct != "")[:, None])[codes])


def _vectors(name: str, texts: tuple[str, ...]) -> NDArray[np.float32]:
    options = {"normalize_embeddings": True, "show_progress_bar": False}
    return np.asarray(_opened(name).encode(list(texts), **options), np.float32)


@functools.lru_cache(maxsize=1)
def _opened(name: str) -> Any:
    try:
        library = importlib.import_module("sentence_transformers")
    except ImportError as error:
        raise InputError(
            "--text-model needs the extra 'text': pip install sentence-transformers."
        ) from error
    try:  # with no code and no pickle from its files
        safe = {"trust_remote_code": False, "model_kwargs": {"use_safetensors": True}}
        return library.SentenceTransformer(name, **safe)
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot open the text model {name}: {cause} Give --text-model a name on the model hub "
            "or a folder, with weights in safetensors."
        ) from error
