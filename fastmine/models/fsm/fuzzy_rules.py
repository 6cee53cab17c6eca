"""Fuzzy nodes as rules."""

from dataclasses import replace

import numpy as np

from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Schema
from fastmine.models.common.fuzzy_units import UnitRules, lines_by_unit, read_unit
from fastmine.models.fsm.nodes import RANK, Nodes, Tiled
from fastmine.rules.fuzzy import About, Along, Fuzzy, FuzzyRuleSet, Graded
from fastmine.rules.rule import Rule


def read_nodes(
    nodes: Nodes,
    tiled: Tiled,
    counts: np.ndarray,
    classes: np.ndarray,
    coder: Coder,
    encoding: TargetEncoding,
) -> FuzzyRuleSet:
    """`counts` has each node's covered and correct rows. The largest of a class comes first."""
    form, lines, divergences = nodes.form, nodes.form.lines, nodes.divergences
    schema = encoding.schema
    usual_lines = form.background.astype(np.float64)
    usual_lines[lines.sharpness], usual_lines[lines.slots] = (
        np.exp(usual_lines[lines.sharpness]),
        form.usual,
    )
    usual, _ = _read(usual_lines, nodes, np.arange(form.n_columns), coder, schema)

    drafts, log_weights = [], []
    for i, own in enumerate(lines_by_unit(tiled.tiles, len(nodes.labels))):
        order = np.argsort(-divergences[i], kind="stable")
        conditions, log_peak = _read(own, nodes, order[nodes.used[i, order]], coder, schema)
        sloped, faint = _turns(own, nodes, coder, schema) if form.rotated else ([], [])
        drafts.append((*sloped, *conditions, *faint))
        log_weights.append(own[-1] + log_peak)
    weights = np.exp(log_weights - np.max(log_weights)).tolist()
    rules = [
        Rule(
            drafts[i],
            classes[nodes.labels[i], ...].item(),
            counts.item(i, 0),
            counts.item(i, 1),
            weights[i],
        )
        for i in np.lexsort((-counts[:, 0], nodes.labels))
    ]
    return UnitRules(rules, encoding, coder.limits, usual)


def _read(
    lines: np.ndarray, nodes: Nodes, used: np.ndarray, coder: Coder, schema: Schema
) -> tuple[list[About | Graded], float]:
    """A missing number takes its part of the node's peak density with it."""
    form = nodes.form
    found, log_peak = read_unit(lines, form.membership, coder, schema, used)
    names = [schema.names[j] for j in coder.numbers]
    areas = dict(
        zip(names, (np.exp(form.log_area) / lines[form.lines.sharpness]).tolist(), strict=True)
    )
    return [
        replace(each, missing=areas[each.column]) if isinstance(each, About) else each
        for each in found
    ], log_peak


def _turns(
    lines: np.ndarray, nodes: Nodes, coder: Coder, schema: Schema
) -> tuple[list[Fuzzy], list[Fuzzy]]:
    """The oblique conditions that are narrower than the node is along its columns, and the rest."""
    parts = nodes.form.lines
    origins = coder.centre + lines[parts.centres] / coder.factor
    turns = lines[parts.turns].reshape(-1, RANK).T
    sloped: list[Fuzzy] = []
    faint: list[Fuzzy] = []
    for u in sorted((u for u in turns if u.any()), key=lambda u: -u @ u):
        order = np.argsort(-np.abs(u), kind="stable")[: np.count_nonzero(u)]
        weights = u * lines[parts.sharpness] * coder.factor
        unit = abs(weights[order[0]])
        terms = tuple(
            (weights.item(j) / unit.item(), schema.names[coder.numbers[j]], origins.item(j))
            for j in order
        )
        (sloped if u @ u > 1 else faint).append(Along(terms, float(np.sqrt(np.log(2)) / unit)))
    return sloped, faint
