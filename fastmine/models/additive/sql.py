"""An additive model's outputs in SQL: each term is a look-up by the cells of its columns."""

import numpy as np

from fastmine.models.additive.terms import Term
from fastmine.rules.sql.program import Program


def outputs(terms: list[Term], intercepts: np.ndarray, program: Program) -> list[str]:
    names = program.read(axis.column for term in terms for axis in term.axes)

    def place(term: Term) -> str:
        first, *second = (
            names[j] if cuts is None else program.interval(names[j], cuts, 1, 0)
            for j, cuts in term.axes
        )
        return f"{term.effects.shape[1]} * {first} + {second[0]}" if second else first

    places, element = program.bind(map(place, terms), int), program.dialect.element
    tables = [term.effects.reshape(-1, len(intercepts)).T for term in terms]
    return [
        program.total([element(t[k], at) for t, at in zip(tables, places, strict=True)], intercept)
        for k, intercept in enumerate(intercepts)
    ]
