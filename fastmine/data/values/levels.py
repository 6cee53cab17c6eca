"""The levels of a categorical column: their spellings, and those that are too rare to keep."""

import re
import warnings
from collections import Counter
from collections.abc import Collection
from math import ceil, log2
from typing import Any

import numpy as np

from fastmine.data.columns import MISSING, Factor, identity, truth_of
from fastmine.data.values.notation import MISSING_LEVELS, OTHER_LEVEL
from fastmine.data.wording import listed
from fastmine.errors import DataWarning

# Fewer rows or levels than this prove nothing about a column.
_MIN_ROWS, MIN_LEVELS = 20, 10
IDENTIFIER_SHARE = 0.9
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_REGIONS = {"EU", "EMEA", "APAC", "LATAM", "SA"}  # beside which NA is North America


def without_missing(factor: Factor, name: str, words: Collection[Any]) -> tuple[Factor, list[str]]:
    """The column without `MISSING_LEVELS` and the declared `words`, and those of the former."""
    keys = [str(level).strip().lower() for level in factor.levels]
    others = [
        level.strip() for level in map(str, factor.levels) if level.lower() not in MISSING_LEVELS
    ]
    pairs = sum(len(level) == 2 and level.isalpha() for level in others)
    na_is_a_name = pairs > max(len(others) / 2, 2) or not _REGIONS.isdisjoint(others)
    found = sorted(MISSING_LEVELS.intersection(keys) - ({"na"} if na_is_a_name else set()))
    if not (found or words):
        return factor, found
    if found:
        shown = [level for level, key in zip(factor.levels, keys, strict=True) if key in found]
        warnings.warn(f"in column {name!r}, {listed(shown)} counts as missing", DataWarning, 2)
    absent = {identity(each) for each in (*found, *words)}
    levels = [None if identity(level) in absent else level for level in factor.levels]
    return Factor(factor.codes, levels).without_blanks(), found


def join_spellings(factor: Factor, name: str) -> Factor:
    """The column with each level in its commonest spelling.

    Letter case is kept in lone and doubled letters, such as the grades a and A or the genotypes Aa
    and AA. In a column that holds nothing else, True, yes and 1 are one level.
    """
    if not all(isinstance(level, str) for level in factor.levels):
        return factor
    keys: list[Any] = [
        level.strip() if len(set(key := identity(level))) == 1 and key.isalpha() else key
        for level in factor.levels
    ]
    truths = list(map(truth_of, factor.levels))
    spelt_out = max(map(len, keys), default=0) > 1 or {*map(str.lower, keys)} == {"y", "n"}
    if set(truths) == {False, True} and spelt_out:
        keys = truths
    stripped = [level.strip() for level in factor.levels]
    if len(set(keys)) == len(keys):
        return Factor(factor.codes, stripped)
    sizes, chosen = Counter[str](), dict[Any, str]()
    for level, size in zip(stripped, factor.sizes().tolist(), strict=True):
        sizes[level] += size
    for i in sorted(range(len(keys)), key=lambda i: (-sizes[stripped[i]], stripped[i])):
        chosen.setdefault(keys[i], stripped[i])
    places = {key: place for place, key in enumerate(chosen)}
    joined = Factor(factor.translate(map(places.get, keys), MISSING, np.int32), [*chosen.values()])
    changed = sorted(
        (level, chosen[key]) for level, key in zip(factor.levels, keys, strict=True)
        if level != chosen[key]
    )  # fmt: skip
    if not np.any(_least_kept(joined)):  # or else the levels may name people, and are pooled
        which = listed(changed, 3, lambda pair: f"{pair[0]!r} as {pair[1]!r}")
        warnings.warn(f"column {name!r} is read with {which}", DataWarning, stacklevel=2)
    return joined


def pool_rare_levels(factor: Factor, name: str) -> Factor | None:
    """The column with one level for all that may name single people. None if no other is left.

    That applies to text whose levels mostly occur once or twice, and to e-mail addresses.
    """
    if not np.any(least := _least_kept(factor)):
        return factor
    sizes = factor.sizes()
    kept = [i for i in np.flatnonzero(sizes >= least).tolist() if factor.levels[i] != OTHER_LEVEL]
    if not kept:
        _warn_of_identifier(name, len(sizes), int(sizes.sum()))
        return None
    if len(kept) == len(sizes):
        return factor
    warnings.warn(
        f"column {name!r} is nearly unique, so its {len(sizes) - len(kept):,} levels of fewer than "
        f"{np.max(least):,} rows are pooled as {OTHER_LEVEL!r}",
        DataWarning,
        stacklevel=2,
    )
    places = np.full(len(sizes) + 1, len(kept), np.int32)
    places[kept], places[-1] = range(len(kept)), MISSING
    return Factor(places[factor.codes], [*(factor.levels[i] for i in kept), OTHER_LEVEL])


def names_rows(name: str, n_distinct: int, n_present: int) -> bool:
    """Whether nearly all rows of a column differ, of which the user is then told."""
    if n_present < _MIN_ROWS or n_distinct <= IDENTIFIER_SHARE * n_present:
        return False
    _warn_of_identifier(name, n_distinct, n_present)
    return True


def _least_kept(factor: Factor) -> Any:
    """The rows that each level needs if it is not to be pooled: one number, or an array."""
    levels = factor.levels
    try:
        has_addresses = "@" in "".join(levels)
    except TypeError:  # levels that are not text name nobody
        return 0
    n_rows = len(factor.codes)
    if n_rows < _MIN_ROWS or not (has_addresses or len(levels) >= 3):
        return 0
    if len(levels) < MIN_LEVELS and not has_addresses and factor.codes.min() != MISSING:
        return 0
    sizes = factor.sizes()
    # Among many people some come back a few times by chance, and the most do so about this often.
    least = max(5, ceil(log2(len(levels))))
    n_rare = np.count_nonzero(sizes <= 2)
    # A few levels may be names only in a column that is mostly blank, and in which none recurs.
    few_names = n_rare == len(levels) and 4 * sizes.sum() < n_rows
    nearly_unique = 2 * n_rare > len(levels) if len(levels) >= MIN_LEVELS else few_names
    # Where levels of all sizes are common, as among towns or species, three rows are no chance.
    has_long_tail = len(levels) - n_rare > max(int((sizes == 2).sum()), MIN_LEVELS)
    of_others = 0 if not nearly_unique else 3 if has_long_tail else least
    if not has_addresses:
        return of_others
    is_address = [bool(_ADDRESS.search(level)) for level in levels]
    return np.where(is_address, max(least, ceil(sizes.sum() / 20)), of_others)


def _warn_of_identifier(name: str, n_distinct: int, n_present: int) -> None:
    warnings.warn(
        f"column {name!r} is ignored as an identifier: it holds {n_distinct:,} different values "
        f"in {n_present:,} rows",
        DataWarning,
        stacklevel=2,
    )
