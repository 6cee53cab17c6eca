"""Reading a unit of membership functions as conditions in the data's own units."""

import numpy as np

from fastmine._core.arrays import TILE
from fastmine.data.inputs import Coder
from fastmine.data.schema import Kind, Schema
from fastmine.rules.fuzzy import STEEPNESS, About, Graded


def lines_by_unit(tiles: np.ndarray, n_units: int) -> np.ndarray:
    """Tiles, as in _core/membership.pxd, with a row for each unit."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, -1)[:n_units].astype(np.float64)


def read_unit(
    lines: np.ndarray, shape: str, coder: Coder, schema: Schema, used: np.ndarray | None = None
) -> tuple[list[About | Graded], float]:
    """The unit's conditions, and the logarithm of its activation where all have grade 1.

    The conditions come in the order of `used`: indices of the coder's numbers and then symbols. By
    default all come, by how much the logarithm of their grade varies among the training rows.
    """
    per_number, n_numbers = 2 + (shape == "bicentral"), len(coder.numbers)
    numbers = lines[: per_number * n_numbers].reshape(n_numbers, per_number).T
    skirts = numbers[2] if shape == "bicentral" else np.ones(n_numbers)
    half = np.arcsinh(1 / skirts) if shape == "bicentral" else np.sqrt(np.log(2))
    with np.errstate(all="ignore"):
        widths = (1 - 0.5 / STEEPNESS[shape] if shape in STEEPNESS else half) / np.abs(numbers[1])
        spread = coder.deviation * np.hypot(2**0.5 * coder.deviation, 2 * numbers[0])
        strengths = (np.log(2) * spread / widths**2).tolist()
        centres, widths = coder.centre + numbers[0] / coder.factor, widths / coder.factor
    found: dict[int, About | Graded] = {}
    for i in np.flatnonzero(np.isfinite(widths) & (widths > 0) & np.isfinite(centres)).tolist():
        name, dates = schema.names[coder.numbers[i]], schema.kinds[coder.numbers[i]] is Kind.DATE
        found[i] = About(name, centres.item(i), widths.item(i), shape, skirts.item(i), dates=dates)

    penalties, log_peak = lines[per_number * n_numbers :], 0.0
    for i, j in enumerate(coder.symbols.tolist()):
        slots = coder.slots[coder.starts[i] : coder.starts[i + 1]]
        holes = bool(coder.shares[slots[0]] > 0)
        least = penalties[slots[not holes :]].min()
        missing, other, *grades = np.exp(least - penalties[slots]).tolist()
        levels = dict(zip(schema.levels.get(j, ()), grades, strict=False))
        other = other if j in schema.levels else grades[0]
        found[n_numbers + i] = Graded(schema.names[j], levels, missing, other, holes)
        own = np.unique(slots)
        strengths.append(np.cov(penalties[own], aweights=coder.shares[own], ddof=0) ** 0.5)
        log_peak -= least
    order = np.argsort(np.negative(strengths), kind="stable") if used is None else used
    return [found[i] for i in order.tolist() if i in found], float(log_peak)
