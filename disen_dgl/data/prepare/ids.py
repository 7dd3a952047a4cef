"""Checks, numbers and orders node ids, which are text."""

import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from disen_dgl.data.prepare.blocks import looked_up, map_blocks
from disen_dgl.data.tables.table import as_text, listed
from disen_dgl.data.types import spoken
from disen_dgl.errors import InputError

_MOST_DIGITS = 9  # so that the number fits in int32
_LEAST_BY_LENGTH = np.array([0, 0, *10 ** np.arange(1, _MOST_DIGITS)])  # or it is padded
_SPARSEST = 4  # numbers are looked up in a table, if that has at most so many places for each cell


def numbered_ids(count: int, first: int = 0) -> pd.Index:
    return pd.Index(as_text(np.arange(first, first + count)))


def checked_ids(values: Any, origin: str) -> pd.Index:
    ids = pd.Index(as_text(values))
    if ids.has_duplicates:
        raise InputError(f"{origin} has two nodes with the id {ids[ids.duplicated()][0]!r}.")
    if (ids == "").any():
        raise InputError(f"{origin}: the id of node {np.argmax(ids == '') + 1} is blank.")
    return ids


def are_among(ids: Any, others: Any) -> NDArray[np.bool_]:
    """Return which ids are among others. pandas' ``isin`` converts text one id at a time."""
    ours, theirs = (pa.array(each).cast(pa.large_string()) for each in (ids, others))
    return np.asarray(pc.is_in(ours, theirs), bool)


def numbered(known: pd.Index, columns: list[pd.Series]) -> tuple[NDArray[Any], pd.Index]:
    """Return the cells' indices among the known ids, and those ids with the new ones added."""
    codes, ids = factorize(pd.concat([pd.Series(known), *columns], ignore_index=True))
    if not len(known):
        return codes, ids
    places = np.full(len(ids), -1, codes.dtype)
    places[codes[: len(known)]] = np.arange(len(known))
    new = places < 0
    places[new] = np.arange(len(known), len(ids))
    return looked_up(places, codes[len(known) :]), known.append(ids[new])


def factorize(cells: pd.Series) -> tuple[NDArray[Any], pd.Index]:
    """Return each cell's index among the distinct ones, and those, in no particular order."""
    text = _arrow_text(cells)
    numbers = _plain_numbers(text)
    # A plain table of numbers halves the time of a large file, whose hash table outgrows the cache.
    if numbers is not None and (largest := numbers.max(initial=0)) < _SPARSEST * len(numbers):
        used = np.zeros(largest + 1, bool)
        map_blocks(lambda block: used.put(numbers[block], True), len(numbers))
        codes = looked_up(used.cumsum(dtype=np.int32) - 1, numbers)
        return codes, pd.Index(as_text(used.nonzero()[0]))
    encoded = text.dictionary_encode().combine_chunks()
    return np.array(encoded.indices), pd.Index(pd.arrays.ArrowStringArray(encoded.dictionary))


def _arrow_text(cells: Any) -> pa.ChunkedArray:
    return pa.table({"id": pa.array(cells)})["id"].cast(pa.large_string())


def _plain_numbers(text: pa.ChunkedArray) -> NDArray[np.int32] | None:
    """Return the cells as numbers, if each is a small whole number without a sign or padding."""
    numbers = np.empty(len(text), np.int32)

    def convert(block: slice) -> bool:
        part = text[block]
        lengths = np.asarray(pc.binary_length(part))
        if lengths.max() > _MOST_DIGITS or not pc.all(pc.ascii_is_decimal(part)).as_py():
            return False
        numbers[block] = part.cast(pa.int32())
        return bool((numbers[block] >= _LEAST_BY_LENGTH.take(lengths)).all())

    # The first cell settles it for most ids that are names.
    promising = not len(text) or convert(slice(1))
    return numbers if promising and all(map_blocks(convert, len(text))) else None


def id_order(ids: pd.Index) -> NDArray[Any]:
    """Return the order that sorts ids, as numbers if all are, so that row order changes nothing."""
    text = _arrow_text(ids)
    if (numbers := _plain_numbers(text)) is not None:
        return numbers.argsort(kind="stable")
    digits = pc.all(pc.ascii_is_decimal(text)).as_py()
    keys = {"length": pc.binary_length(text), "text": text} if digits else {"text": text}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return np.asarray(order, np.int64)


def id_hashes(ids: pd.Index) -> NDArray[np.uint64]:
    """Return a number for each id, which is the same in every graph and on every machine."""
    return np.asarray(pd.util.hash_array(ids.to_numpy(object), categorize=False))


def plain_spellings(ids: pd.Index) -> pd.Index:
    """Return the ids without what programs change in passing: ``007`` and ``7.0`` become ``7``."""
    text = _with_plain_numbers(ids.str.normalize("NFKC").str.strip())
    return text.str.replace(r"^0+([0-9]+)$", r"\1", regex=True)


def look_alikes(ids: pd.Index) -> list[str]:
    """Warn of ids that differ only invisibly, or as a spreadsheet or R writes one number."""
    ascii_only = pc.all(pc.string_is_ascii(pa.array(ids))).as_py()
    if ascii_only and not (ids.str.endswith(".0") | ids.str.contains("+", regex=False)).any():
        return []
    alike = ids[_with_plain_numbers(ids.str.normalize("NFKC")).duplicated(keep=False)]
    note = f"Warning: some ids look alike, but are different nodes: {listed(spoken(alike))}."
    return [note] if len(alike) else []


def check_spellings(
    first: pd.Index, first_origin: str, second: pd.Index, origin: str, any_case: bool
) -> None:
    """Refuse ids that two files lack of each other only because they spell them differently.

    Short codes may rightly differ in case alone, so that counts only with ``any_case``.
    """
    if not len(first) or not len(second):
        return
    plain = [plain_spellings(ids) for ids in (first, second)]
    if any_case:
        plain = [ids.str.casefold() for ids in plain]
    twins = are_among(plain[0], plain[1])
    if twins.any():
        pair = (first[twins][0], second[plain[1] == plain[0][twins][0]][0])
        invisible = len({unicodedata.normalize("NFKC", each) for each in pair}) == 1
        ours, theirs = map(ascii if invisible else repr, pair)
        raise InputError(
            f"{twins.sum():,} id(s) are spelled in two ways: {ours} in {first_origin} "
            f"is {theirs} in {origin}. Ids are text, so write them the same way in both."
        )


def _with_plain_numbers(ids: pd.Index) -> pd.Index:
    """Return the ids with ``7.0`` as ``7``, and ``1e+05`` as ``100000``."""
    plain = pd.Series(ids.str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True))
    powers = plain.str.fullmatch(r"[0-9](?:\.[0-9]+)?[eE]\+[0-9]{1,2}")
    return pd.Index(plain.mask(powers, plain[powers].map(lambda each: f"{Decimal(each):f}")))
