"""Small operations on Arrow arrays of text, which the parsers of numbers and dates share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmine.data.values.notation import MISSING_WORDS, PLAIN, Notation

_MISSING = pa.array(MISSING_WORDS)


def is_missing(cells: pa.Array, notation: Notation = PLAIN) -> pa.Array:
    """Which of some stripped cells stand for a missing number or date."""
    if words := [each for each in notation.missing if isinstance(each, str)]:
        return pc.is_in(pc.utf8_lower(cells), pa.array([*MISSING_WORDS, *words]))
    return pc.is_in(pc.ascii_lower(cells), _MISSING)


def distinct(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """For each cell an index into the distinct texts, and those. A null is the empty text."""
    coded = cells.fill_null("").dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return coded.indices.to_numpy(), coded.dictionary.cast(pa.string())


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def count(cells: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(cells, pattern).true_count


def extract(cells: pa.Array, pattern: str) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """A mask of the cells that match, and by name the pattern's groups, empty where they do not."""
    found = pc.extract_regex(cells, pattern)
    groups = zip(found.type, found.flatten(), strict=True)
    fits = found.is_valid().to_numpy(zero_copy_only=False)
    return fits, {field.name: texts.fill_null("") for field, texts in groups}


def whole_numbers(digits: pa.Array) -> np.ndarray:
    """Texts of digits alone as int64. An empty one is 0."""
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()


def cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """A cast that fails is slow, so this tries a few cells first."""
    cells[:100].cast(kind)
    return cells.cast(kind)


def narrowed(cells: pa.Array) -> pa.Array:
    """The cells without the full-width digits and signs that East Asian keyboards type."""
    wide = pc.match_substring_regex(cells, "[\uff10-\uff19]")
    if not pc.any(wide).as_py():
        return cells
    return pc.if_else(wide, pc.utf8_normalize(cells, "NFKC"), cells)
