"""Records of how a table becomes numbers: the schema, the scaler, the coder and the distance."""

from math import inf
from typing import Any

import numpy as np

from fastmine.data.preprocessing.coder import MAX_SPARE, Coder
from fastmine.data.preprocessing.distance import METRICS, Distance, Points
from fastmine.data.preprocessing.scaling import Limits, Scaling
from fastmine.data.profile import Profile
from fastmine.data.schema import Kind, Schema
from fastmine.data.values.cycles import PARTS, Cycle
from fastmine.data.values.notation import OTHER_LEVEL, Notation
from fastmine.record import Fields, Record, fields_of

MAX_DAYS = 1e8  # from 1970, of a date in microseconds
_POWERS = {"chebyshev": inf, "canberra": 1, "cosine": 2}


def write_schema(schema: Schema) -> Fields:
    return {
        "names": list(schema.names),
        "kinds": [kind.value for kind in schema.kinds],
        "levels": [schema.levels.get(j) for j in range(len(schema))],
        **fields_of(schema, "named knows_all_levels quantiles"),
        "profile": schema.profile and fields_of(schema.profile, "low high missing n_rows"),
        "notations": [{"column": j, **own.fields()} for j, own in schema.notations.items()],
        "cycles": [own._asdict() for own in schema.cycles.values()],
    }


def read_schema(record: Record) -> Schema:
    names, kinds = record.texts("names"), tuple(map(Kind, record.get("kinds", list)))
    by_column = record.get("levels", list)
    record.require(len(names) == len(kinds) == len(by_column), "names", "has the wrong length")
    levels = {j: own for j, own in enumerate(by_column) if kinds[j] is Kind.CATEGORICAL}
    record.require(all(map(_are_levels, levels.values())), "levels", "repeat or lack a value")
    profile = _read_profile(record.record("profile"), len(names)) if record.has("profile") else None
    named, knows_all = record.flag("named"), record.flag("knows_all_levels")
    cycles = _read_cycles(record, kinds, levels) if record.has("cycles") else {}
    notations = {}
    for each in record.records("notations") if record.has("notations") else ():
        j, fields = each.count("column", 0, len(names) - len(cycles) - 1), dict(each.fields)
        del fields["column"]
        notations[j] = own = Notation.checked(fields)
        each.require(not own.pooled or OTHER_LEVEL in levels.get(j, [OTHER_LEVEL]), "pooled")
        each.require(not own.order or kinds[j] in (Kind.NUMBER, Kind.IGNORED), "order")
    n, quantiles = len(names) - len(cycles), None
    if record.has("quantiles"):
        inputs = Schema(tuple(names[:n]), named, kinds[:n], levels)
        quantiles = read_cells(record, "quantiles", inputs, None)
    described = profile, notations, cycles, quantiles
    return Schema(tuple(names), named, kinds, levels, knows_all, *described)


def _read_cycles(
    record: Record, kinds: tuple[Kind, ...], levels: dict[int, list[Any]]
) -> dict[int, Cycle]:
    """They describe the last columns."""
    records, cycles = record.records("cycles"), {}
    n_inputs = len(kinds) - len(records)
    for j, each in enumerate(records, n_inputs):
        source, part = each.count("source", 0, n_inputs - 1), each.choice("part", PARTS)
        each.require(kinds[source] in (Kind.DATE, Kind.IGNORED), "source", "holds no dates")
        fits = kinds[j] is Kind.IGNORED or levels.get(j, []) == PARTS[part]
        each.require(fits and kinds[j] is not Kind.DATE, "part", "does not suit its column")
        cycles[j] = Cycle(source, part)
    return cycles


def _are_levels(levels: object) -> bool:
    if not isinstance(levels, list):
        return False
    return len({each for each in levels if each is not None and each == each}) == len(levels)


def _read_profile(record: Record, n: int) -> Profile:
    low, high = record.array("low", "f8", n), record.array("high", "f8", n)
    blank = np.isnan(low) & np.isnan(high)
    record.require(blank | (np.isfinite(low) & np.isfinite(high) & (low <= high)), "low")
    return Profile(low, high, record.floats("missing", n, least=0), record.count("n_rows", 1))


def count_levels(schema: Schema) -> np.ndarray:
    return np.array([len(schema.levels.get(j, ())) for j in range(len(schema))], dtype=np.intp)


def read_cells(record: Record, name: str, schema: Schema, *shape: int | None) -> np.ndarray:
    """Encoded rows, or one: each value is missing, or one that its column can have."""
    values = record.array(name, "f4 f8", *shape, len(schema))
    categoricals, dates = schema.mask(Kind.CATEGORICAL), schema.mask(Kind.DATE)
    codes = values[..., categoricals]
    record.require(~np.isinf(values), name)
    record.require(~(np.abs(values[..., dates]) > MAX_DAYS), name)
    record.require(
        ~((codes < -1) | (codes >= count_levels(schema)[categoricals]) | (codes % 1 > 0)), name
    )
    return values


def write_scaling(scaling: Scaling) -> Fields:
    return fields_of(scaling, "centre factor mean deviation")


def read_scaling(record: Record, n: int) -> Scaling:
    return Scaling(
        centre=record.floats("centre", n),
        factor=record.floats("factor", n, least=0),
        mean=record.floats("mean", n),
        deviation=record.floats("deviation", n, least=0),
    )


def _write_limits(limits: Limits) -> Fields:
    return {"limits": limits._asdict() if len(limits.columns) else None}


def _read_limits(owner: Record, schema: Schema) -> Limits:
    if not owner.has("limits"):
        return Limits()
    record = owner.record("limits")
    columns = record.indices("columns", None, below=len(schema))
    record.require(~schema.mask(Kind.CATEGORICAL)[columns], "columns", "are not numeric")
    low, high = (record.array(name, "f8", len(columns)) for name in ("low", "high"))
    record.require(low < high, "low")
    return Limits(columns, low, high)


def write_coder(coder: Coder) -> Fields:
    fields = fields_of(coder, "numbers centre factor deviation") | {"symbols": coder.categoricals}
    return fields | fields_of(coder, "slots shares spread") | _write_limits(coder.limits)


def read_coder(record: Record, schema: Schema) -> Coder:
    numbers, categoricals = (
        record.indices(name, record.length(name), below=len(schema))
        for name in ("numbers", "symbols")
    )
    record.require(np.diff(numbers) > 0, "numbers", "are not in order")
    record.require(np.diff(categoricals) > 0, "symbols", "are not in order")
    n_levels = np.where(schema.mask(Kind.CATEGORICAL), count_levels(schema), 1)
    starts = np.r_[0, np.cumsum(2 + n_levels[categoricals])]
    shares = record.floats("shares", record.length("shares"), least=0)
    record.require(len(shares) <= starts[-1] + MAX_SPARE, "shares", "are too many")
    slots = record.indices("slots", starts[-1], below=len(shares), dtypes="i4")
    record.require(
        np.add.reduceat(shares[slots], starts[:-1]) > 0, "shares", "leave a categorical column out"
    )
    return Coder(
        numbers=numbers,
        centre=record.floats("centre", len(numbers)),
        factor=record.floats("factor", len(numbers), least=0),
        deviation=record.floats("deviation", len(numbers), least=0),
        categoricals=categoricals,
        starts=starts,
        slots=slots,
        shares=shares,
        spread=record.number("spread", 0),
        limits=_read_limits(record, schema),
    )


def write_distance(distance: Distance) -> Fields:
    return {
        **fields_of(distance, "metric p weights chance"),
        "scaling": write_scaling(distance.scaling),
        **_write_limits(distance.limits),
    }


def read_distance(record: Record, schema: Schema) -> Distance:
    metric, p, n = record.choice("metric", METRICS), record.number("p", finite=False), len(schema)
    record.require(1e-3 < p <= 1000 or p == inf, "p")
    distance = Distance(
        metric=metric,
        p=_POWERS.get(metric, p),
        weights=record.floats("weights", n, least=0),
        scaling=read_scaling(record.record("scaling"), n),
        n_levels=np.maximum(count_levels(schema), schema.mask(Kind.CATEGORICAL)),
        chance=record.floats("chance", n, least=0),
        limits=_read_limits(record, schema),
    )
    record.require(distance.chance <= 1, "chance")
    record.require(np.isfinite(distance.factors), "weights")
    return distance


def write_points(points: Points) -> Fields:
    return fields_of(points, "rows apart")


def read_points(record: Record, distance: Distance) -> Points:
    n_numbers = len(distance.factors)
    width = n_numbers if distance.metric == "cosine" else len(distance.columns)
    rows = record.array("rows", "f4 f8", None, width)
    record.require(np.isfinite(rows[:, :n_numbers]), "rows")
    record.require(~np.isinf(rows[:, n_numbers:]), "rows")
    return Points(rows, record.floats("apart", len(rows), least=0) if record.has("apart") else None)
