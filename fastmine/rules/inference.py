"""The schema of rules that come without a training table: what they say of their own columns."""

from collections.abc import Iterable
from typing import Any

from fastmine.data.columns import is_number
from fastmine.data.schema import Kind, Schema
from fastmine.data.values.cycles import PARTS, Cycle, cycle_name
from fastmine.data.values.notation import PLAIN, Notation
from fastmine.errors import DataError
from fastmine.rules.conditions import Interval, Levels, names_in
from fastmine.rules.parser import Parsed
from fastmine.rules.rule import Rule


def infer_schema(parsed: Parsed) -> Schema:
    rules, fills, twins, notations, parts = parsed
    tested, named = _uses(rules)
    cycles = {cycle_name(name, part): (name, part) for name, own in parts.items() for part in own}
    cycles = {name: cycles[name] for name in tested if name in cycles}
    kinds = {
        name: kind or _kind_of(notations.get(name, PLAIN))
        for name, kind in tested.items()
        if name not in cycles
    }
    kinds |= {source: Kind.DATE for source, _ in cycles.values()}
    places = {name: j for j, name in enumerate(kinds)}
    kinds |= {name: Kind.CATEGORICAL if PARTS[cycles[name][1]] else Kind.NUMBER for name in cycles}

    levels = {}
    for j, (name, kind) in enumerate(kinds.items()):
        fill = [fills[name]] if name in fills else []
        fixed = PARTS[cycles[name][1]] if name in cycles else notations.get(name, PLAIN).order
        own = named.get(name, []) + fill
        if tested.get(name) not in (None, kind):
            raise _used_as_both(name, kind, tested[name])
        if fixed and (wrong := [each for each in own if each not in fixed]):
            raise DataError(f"the rules give {name!r} the level {wrong[0]!r}, which it cannot have")
        if kind is Kind.CATEGORICAL:
            levels[j] = list(fixed or dict.fromkeys(own + twins.get(name, [])))
        elif fill and not fixed and not _suits(fill[0], kind):
            raise DataError(f"the rules fill {name!r} with {fill[0]!r}, which is not a {kind}")
    return Schema(
        tuple(kinds),
        True,
        tuple(kinds.values()),
        levels,
        knows_all_levels=False,
        notations={places[name]: own for name, own in notations.items() if name in places},
        cycles={
            j: Cycle(places[source], part)
            for j, (source, part) in enumerate(cycles.values(), len(places))
        },
    )


def _uses(rules: Iterable[Rule]) -> tuple[dict[str, Kind | None], dict[str, list[Any]]]:
    """By column: its kind, unless only its presence is tested; and the levels that are named."""
    kinds: dict[str, Kind | None] = {}
    levels: dict[str, list[Any]] = {}
    for condition in (condition for rule in rules for condition in rule.conditions):
        kind = None
        if isinstance(condition, Interval):
            kind = Kind.DATE if condition.dates else Kind.NUMBER
        elif isinstance(condition, Levels) and condition.levels:
            kind = Kind.CATEGORICAL
            levels.setdefault(condition.column, []).extend(condition.levels)
        for name in names_in(condition):
            earlier = kinds.get(name)
            if kind and earlier and kind is not earlier:
                raise _used_as_both(name, earlier, kind)
            kinds[name] = kind or earlier
    return kinds, levels


def _kind_of(notation: Notation) -> Kind:
    """For a column that is only tested for presence. One of any kind can be read as levels."""
    if notation.dates:
        return Kind.DATE
    is_measured = notation.units or notation.order or notation.strays or notation.codes
    return Kind.NUMBER if is_measured else Kind.CATEGORICAL


def _suits(fill: Any, kind: Kind) -> bool:
    return not isinstance(fill, str | bool) and is_number(fill) == (kind is Kind.NUMBER)


def _used_as_both(name: str, *kinds: Kind | None) -> DataError:
    first, second = ("category" if kind is Kind.CATEGORICAL else kind for kind in kinds)
    return DataError(f"the rules use {name!r} both as a {first} and as a {second}")
