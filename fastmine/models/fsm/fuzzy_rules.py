"""Reads FSM's fuzzy nodes out as rules in the data's own units."""

from dataclasses import replace

import numpy as np

from fastmine.data.preprocessing.coder import Coder
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Schema
from fastmine.models.common.fuzzy_units import UnitRules, parameters_by_unit, read_unit
from fastmine.models.fsm.nodes import RANK, Nodes, TiledNodes
from fastmine.rules.fuzzy import About, Along, Fuzzy, FuzzyRuleSet, Graded
from fastmine.rules.rule import Rule


def read_nodes(
    nodes: Nodes,
    tiled: TiledNodes,
    counts: np.ndarray,
    classes: np.ndarray,
    coder: Coder,
    encoding: TargetEncoding,
) -> FuzzyRuleSet:
    """A rule for each node, by class and the largest first.

    `counts` holds the rows that each node covers, and those that it gets right.
    """
    spec, slices, divergences = nodes.spec, nodes.spec.slices, nodes.divergences
    schema = encoding.schema
    background = spec.background.astype(np.float64)
    background[slices.sharpness] = np.exp(background[slices.sharpness])
    background[slices.slots] = spec.usual
    usual, _ = _read(background, nodes, np.arange(spec.n_columns), coder, schema)

    premises, log_weights = [], []
    for i, own in enumerate(parameters_by_unit(tiled.tiles, len(nodes.labels))):
        order = np.argsort(-divergences[i], kind="stable")
        conditions, log_peak = _read(own, nodes, order[nodes.used[i, order]], coder, schema)
        strong, weak = _oblique_conditions(own, nodes, coder, schema) if spec.rotated else ([], [])
        premises.append((*strong, *conditions, *weak))
        log_weights.append(own[-1] + log_peak)
    weights = np.exp(log_weights - np.max(log_weights)).tolist()
    labels, order = classes[nodes.labels].tolist(), np.lexsort((-counts[:, 0], nodes.labels))
    rules = [
        Rule(premises[i], labels[i], counts.item(i, 0), counts.item(i, 1), weights[i])
        for i in order
    ]
    return UnitRules(rules, encoding, coder, usual)


def _read(
    parameters: np.ndarray, nodes: Nodes, used: np.ndarray, coder: Coder, schema: Schema
) -> tuple[list[About | Graded], float]:
    """A node's conditions, with grades for missing numbers that integrate their columns out."""
    spec = nodes.spec
    found, log_peak = read_unit(parameters, spec.membership, coder, schema, used)
    names = [schema.names[j] for j in coder.numbers]
    missing_grades = np.exp(spec.log_area) / parameters[spec.slices.sharpness]
    areas = dict(zip(names, missing_grades.tolist(), strict=True))
    return [
        replace(each, missing=areas[each.column]) if isinstance(each, About) else each
        for each in found
    ], log_peak


def _oblique_conditions(
    parameters: np.ndarray, nodes: Nodes, coder: Coder, schema: Schema
) -> tuple[list[Fuzzy], list[Fuzzy]]:
    """A rotated node's conditions: those narrower than its axis-aligned ones, and the rest."""
    slices = nodes.spec.slices
    origins = coder.centre + parameters[slices.centres] / coder.factor
    rotations = parameters[slices.rotations].reshape(-1, RANK).T
    strong: list[Fuzzy] = []
    weak: list[Fuzzy] = []
    for u in sorted((u for u in rotations if u.any()), key=lambda u: -u @ u):
        order = np.argsort(-np.abs(u), kind="stable")[: np.count_nonzero(u)]
        weights = u * parameters[slices.sharpness] * coder.factor
        unit = abs(weights[order[0]])
        terms = tuple(
            (weights.item(j) / unit.item(), schema.names[coder.numbers[j]], origins.item(j))
            for j in order
        )
        (strong if u @ u > 1 else weak).append(Along(terms, float(np.sqrt(np.log(2)) / unit)))
    return strong, weak
