"""Reading a unit of membership functions as conditions in the data's own units."""

import numpy as np

from fastmine._core.arrays import TILE
from fastmine.data.inputs import Coder
from fastmine.data.schema import Kind, Schema
from fastmine.rules.fuzzy import About, Graded


def lines_by_unit(tiles: np.ndarray, n_units: int) -> np.ndarray:
    """Tiles, as in _core/membership.pxd, with a row for each unit."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, -1)[:n_units].astype(np.float64)


def read_unit(
    lines: np.ndarray, shape: str, coder: Coder, schema: Schema
) -> tuple[tuple[About | Graded, ...], float]:
    """The unit's conditions, strongest first, and its activation where all have grade 1.

    A condition is as strong as the logarithm of its grade varies among the training rows.
    """
    per_number, n_numbers = 2 + (shape == "bicentral"), len(coder.numbers)
    numbers = lines[: per_number * n_numbers].reshape(n_numbers, per_number).T
    skirts = numbers[2] if shape == "bicentral" else np.ones(n_numbers)
    half = np.arcsinh(1 / skirts) if shape == "bicentral" else np.sqrt(np.log(2))
    with np.errstate(all="ignore"):
        widths = half / np.abs(numbers[1])
        centres, own_widths = coder.centre + numbers[0] / coder.factor, widths / coder.factor
        spread = coder.deviation * np.hypot(2**0.5 * coder.deviation, 2 * numbers[0])
        strengths = np.log(2) * spread / widths**2
    found: list[tuple[float, About | Graded]] = []
    for i in np.flatnonzero(np.isfinite(own_widths) & np.isfinite(centres)).tolist():
        name, dates = schema.names[coder.numbers[i]], schema.kinds[coder.numbers[i]] is Kind.DATE
        about = About(name, centres.item(i), own_widths.item(i), shape, skirts.item(i), dates)
        found.append((strengths[i], about))

    penalties, peak = lines[per_number * n_numbers :], 1.0
    for i, j in enumerate(coder.symbols.tolist()):
        slots = coder.slots[coder.starts[i] : coder.starts[i + 1]]
        least = penalties[slots].min()
        missing, other, *grades = np.exp(least - penalties[slots]).tolist()
        levels = dict(zip(schema.levels.get(j, ()), grades, strict=False))
        graded = Graded(schema.names[j], levels, missing, other if levels else grades[0])
        own = np.unique(slots)
        strength = np.cov(penalties[own], aweights=coder.shares[own], ddof=0) ** 0.5
        found.append((strength.item(), graded))
        peak *= np.exp(-least)
    found.sort(key=lambda pair: -pair[0])
    return tuple(condition for _, condition in found), float(peak)
