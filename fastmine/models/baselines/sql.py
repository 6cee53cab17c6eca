"""A linear model's outputs in SQL."""

from math import inf

from fastmine.models.baselines.coefficients import Coefficients, Slope
from fastmine.rules.sql.program import Program


def outputs(model: Coefficients, program: Program) -> list[str]:
    columns = [own.column for own in model.slopes] + [own.column for own in model.steps]
    names, sums = program.read(columns), []
    for k, intercept in enumerate(model.intercepts):
        terms = [_line(own, k, names[own.column], program) for own in model.slopes]
        terms += [program.dialect.element(own[:, k], names[j]) for j, own, _ in model.steps]
        sums.append(program.total(terms, intercept))
    return sums


def _line(slope: Slope, k: int, number: str, program: Program) -> str:
    double = program.double
    tests = [f"{number} >= {double(slope.low)}"] if slope.low > -inf else []
    tests += [f"{number} <= {double(slope.high)}"] if slope.high < inf else []
    present = " AND ".join(tests) or f"{number} IS NOT NULL"
    line = f"{double(slope.coefficients[k])} * ({number} - {double(slope.centre)})"
    return f"CASE WHEN {present} THEN {line} ELSE {double(slope.missing[k])} END"
