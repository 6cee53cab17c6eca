"""Turns the units of IncNet and the nodes of FSM into fuzzy rules about the user's columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fastmine._core.common.arrays import TILE
from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Kind, Schema
from fastmine.rules.fuzzy import STEEPNESS, About, Extent, Fuzzy, FuzzyRuleSet, Graded
from fastmine.rules.rule import Rule
from fastmine.rules.tokens import format_value


class UnitRules(FuzzyRuleSet):
    """Fuzzy rules that name the original levels of target-encoded columns, and know wild values."""

    def __init__(
        self,
        rules: Iterable[Rule],
        encoding: TargetEncoding,
        coder: Coder,
        usual: Iterable[About | Graded] = (),
    ) -> None:
        usual, extents, self._limits = tuple(usual), _extents(coder, encoding), coder.limits

        def in_users_terms(conditions: tuple[Fuzzy, ...], others: Any) -> tuple[Any, ...]:
            return tuple(
                replace(each, extent=extents.get(each.column)) if isinstance(each, About) else each
                for each in _by_level(conditions, others, encoding)
            )

        rules = [replace(r, conditions=in_users_terms(r.conditions, usual)) for r in rules]
        super().__init__(rules, encoding.source, in_users_terms(usual, ()))

    def text(self, max_conditions: int | None = None, rules: Iterable[Rule] | None = None) -> str:
        lines = [super().text(max_conditions, rules)]
        for j, low, high in zip(*self._limits, strict=True):
            ends = [("below", low), ("above", high)]
            sides = " or ".join(f"{side} {end:.4g}" for side, end in ends if np.isfinite(end))
            days = " days from 1970" * (self._schema.kinds[j] is Kind.DATE)
            lines.append(
                f"# {format_value(self._schema.names[j])} {sides}{days} counts as missing."
            )
        return "\n".join(lines)

    def _log_degrees(self, X: Any) -> np.ndarray:
        return super()._log_degrees(self._limits.apply(self._schema.encode(X)))


def _extents(coder: Coder, encoding: TargetEncoding) -> dict[str, Extent]:
    """By numeric column, without its wild values. A saved model may lack the ranges."""
    source, found = encoding.source, {}
    if (profile := source.profile) is None:
        return {}
    lows, highs, limits = profile.low.copy(), profile.high.copy(), coder.limits
    lows[limits.columns] = np.maximum(lows[limits.columns], limits.low)
    highs[limits.columns] = np.minimum(highs[limits.columns], limits.high)
    for i, j in enumerate(coder.numbers.tolist()):
        if not encoding.is_score[j] and coder.factor[i] and lows[j] <= highs[j]:
            moments = coder.centre.item(i), coder.deviation.item(i) / coder.factor.item(i)
            found[source.names[j]] = Extent(lows.item(j), highs.item(j), *moments)
    return found


def _by_level(
    conditions: tuple[Fuzzy, ...], usual: tuple[About | Graded, ...], encoding: TargetEncoding
) -> tuple[Any, ...]:
    """Replace the conditions on a column's target encoding by a grade for each of its levels."""
    names, source = encoding.schema.names, encoding.source
    sources = {names[i]: j for j, places in encoding.places.items() for i in places}
    on_scores = {
        each.column: each
        for each in (*usual, *conditions)
        if isinstance(each, About) and each.column in sources
    }
    found: list[Fuzzy] = []
    done: set[int] = set()
    for condition in conditions:
        if not isinstance(condition, About) or condition.column not in sources:
            found.append(condition)
        elif (j := sources[condition.column]) not in done:
            done.add(j)
            pairs = zip(encoding.places[j], encoding.scores[j].T, strict=True)
            logs = [on_scores[names[i]].log_grade(x) for i, x in pairs if names[i] in on_scores]
            missing, other, *grades = np.exp(np.sum(logs, axis=0)).tolist()
            by_level = dict(zip(source.levels[j], grades, strict=True))
            found.append(Graded(source.names[j], by_level, missing, other, missing != other))
    return tuple(found)


def parameters_by_unit(tiles: np.ndarray, n_units: int) -> np.ndarray:
    """Unpack the tiles of _core/fuzzy/membership.pxd into a row of parameters for each unit."""
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * TILE, -1)[:n_units].astype(np.float64)


def read_unit(
    parameters: np.ndarray, shape: str, coder: Coder, schema: Schema, used: np.ndarray | None = None
) -> tuple[list[About | Graded], float]:
    """The unit's conditions, and the logarithm of its activation where all have grade 1.

    `used` lists the conditions to return, as indices into the coder's numeric and then categorical
    columns. By default all are returned, ordered by how much the logarithm of their grade varies
    among the training rows.
    """
    per_number, n_numbers = 2 + (shape == "bicentral"), len(coder.numbers)
    numbers = parameters[: per_number * n_numbers].reshape(n_numbers, per_number).T
    skirts = numbers[2] if shape == "bicentral" else np.ones(n_numbers)
    half = np.arcsinh(1 / skirts) if shape == "bicentral" else np.sqrt(np.log(2))
    with np.errstate(all="ignore"):
        widths = (1 - 0.5 / STEEPNESS[shape] if shape in STEEPNESS else half) / np.abs(numbers[1])
        spread = coder.deviation * np.hypot(2**0.5 * coder.deviation, 2 * numbers[0])
        strengths = (np.log(2) * spread / widths**2).tolist()
        centres, widths = coder.centre + numbers[0] / coder.factor, widths / coder.factor
    found: dict[int, About | Graded] = {}
    for i in np.flatnonzero(np.isfinite(widths) & (widths > 0) & np.isfinite(centres)).tolist():
        j = int(coder.numbers[i])
        dates, order = schema.kinds[j] is Kind.DATE, schema.notation(j).order
        name, centre, width = schema.names[j], centres.item(i), widths.item(i)
        found[i] = About(name, centre, width, shape, skirts.item(i), dates=dates, order=order)

    penalties, log_peak = parameters[per_number * n_numbers :], 0.0
    for i, j in enumerate(coder.categoricals.tolist()):
        slots = coder.slots[coder.starts[i] : coder.starts[i + 1]]
        saw_missing = bool(coder.shares[slots[0]] > 0)
        least = penalties[slots[not saw_missing :]].min()
        missing, other, *grades = np.exp(least - penalties[slots]).tolist()
        levels = dict(zip(schema.levels.get(j, ()), grades, strict=False))
        other = other if j in schema.levels else grades[0]
        found[n_numbers + i] = Graded(schema.names[j], levels, missing, other, saw_missing)
        own = np.unique(slots)
        strengths.append(np.cov(penalties[own], aweights=coder.shares[own], ddof=0) ** 0.5)
        log_peak -= least
    ranking = np.argsort(np.negative(strengths), kind="stable") if used is None else used
    return [found[i] for i in ranking.tolist() if i in found], float(log_peak)
