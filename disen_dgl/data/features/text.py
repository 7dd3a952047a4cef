"""Tells prose from names, and turns it into TF-IDF vectors or those of a sentence encoder."""

import functools
import importlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from disen_dgl.data.tables.table import plain_name
from disen_dgl.errors import InputError
from disen_dgl.graph_ops import inverse_document_frequency

MOST_TERMS = 30_000
_PAIR_WEIGHT = 0.5  # of two words, beside one
_PROSE_NAME = re.compile(
    r".*(?:title|headline|text|abstract|description|summary|comment|review|bio|keywords|tags)s?"
)
_NOT_PROSE_NAME = re.compile(r".*(?:name|label|url|uri|link|path|email|address|phone)s?")
_WORDS_OF_PROSE = 4  # in a cell, on average. People's names have fewer
_SAMPLED_CELLS = 2000
# A character of a script that is written without spaces.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\pM*"
_PROBE = "Which model reads this sentence?"
_PROBED_ENTRIES, _TOLERANCE = 8, 0.005


def is_prose(name: str, cells: pd.Series) -> bool:
    """Return whether a column of text is worth reading as words, by its name or else its length."""
    if _NOT_PROSE_NAME.fullmatch(plain_name(name)):
        return False
    filled = cells[cells != ""]
    sample = pa.array(filled.iloc[:: len(filled) // _SAMPLED_CELLS + 1])
    spaced = pc.count_substring_regex(sample, r"\S*\pL\S*").to_numpy()
    words = spaced + pc.count_substring_regex(sample, _UNSPACED).to_numpy() / 2
    return bool(_PROSE_NAME.fullmatch(plain_name(name)) or words.mean() >= _WORDS_OF_PROSE)


def fit_terms(cells: pd.Series) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """Return the commonest words and pairs of words, with their inverse document frequencies.

    A term that only one cell has is left out, since a model would then hold that cell.
    """
    try:
        counter = _counter(min_df=2, binary=True)
        holders = np.ravel(counter.fit_transform(_spaced(cells)).sum(0))
    except ValueError:  # no term repeats
        return (), ()
    kept = np.sort(np.argsort(-holders, kind="stable")[:MOST_TERMS])
    weights = inverse_document_frequency(holders[kept], len(cells), float)
    terms = tuple(counter.get_feature_names_out()[kept])
    weights[[" " in term for term in terms]] *= _PAIR_WEIGHT
    return terms, tuple(weights.round(3).tolist())


def tf_idf(cells: pd.Series, terms: Sequence[str], weights: Sequence[float]) -> sparse.csr_array:
    """Return a unit vector for each cell, or zeros for one without any of the terms."""
    from sklearn.preprocessing import normalize

    counts = sparse.csr_array(_counter(vocabulary=terms).transform(_spaced(cells)))
    counts.data = (1 + np.log(counts.data)) * np.array(weights, np.float32)[counts.indices]
    return normalize(counts)


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # which is slow to import

    return CountVectorizer(
        lowercase=False,
        tokenizer=str.split,
        token_pattern=None,
        ngram_range=(1, 2),
        dtype=np.float32,
        **options,
    )


def _spaced(cells: pd.Series) -> list[str]:
    """Return the cells' words, between spaces. Each character of an unspaced script is one.

    scikit-learn's own pattern would cut words at their vowel signs, as in Hindi.
    """
    text = pa.array(cells.str.normalize("NFKC").str.casefold(), pa.large_string())
    text = pc.replace_substring_regex(text, r"[^\pL\pM\pN]+", " ")
    words: list[str] = pc.replace_substring_regex(text, _UNSPACED, r" \0 ").to_pylist()
    return words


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
