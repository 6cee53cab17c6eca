"""Shapley values of any model, estimated from orders in which a row's values replace another's.

Each order is also taken backwards, which makes the estimate exact for pairs of columns. See
Mitchell and others (2022), "Sampling permutations for Shapley value estimation". All rows get the
same orders and background, so none depends on its neighbours in a table.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from fastmine.data.schema import Encoded, Schema
from fastmine.data.splicing import splice, stack
from fastmine.models.common.probing import Probe

_ORDERS, _FEW_ORDERS = 16, 4
_MAX_BACKGROUND = 100
_ROW_WORK = 3e7  # beyond which a row gets few orders


def n_orders(probe: Probe) -> int:
    return _ORDERS if 2 * _ORDERS * len(probe.inputs_read) * probe.work < _ROW_WORK else _FEW_ORDERS


def sampling_work(probe: Probe) -> float:
    """That of one row, in the unit of `Estimator.prediction_work`."""
    return 2 * n_orders(probe) * (len(probe.inputs_read) + 1) * probe.work


def typical_rows(schema: Schema, n_rows: int) -> Encoded:
    """Rows in which each column has its training quantiles, in an order of its own.

    A schema without quantiles gives one row of missing values.
    """
    cells = np.full((1, schema.n_inputs), np.nan)
    if schema.quantiles is not None:
        evenly = (np.arange(n_rows) + 0.5) * len(schema.quantiles) // n_rows
        cells = np.random.default_rng(0).permuted(schema.quantiles[evenly.astype(int)], axis=0)
    values = schema.assemble(len(cells), lambda j: cells[:, j])
    return Encoded(schema, values, np.isnan(values).any(axis=0))


def sample_contributions(
    probe: Probe, background: Any, answer: Callable[[Any, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """By row and input, and each row's base.

    `answer` takes altered copies of some rows and those rows, and answers by copy and row.
    """
    generator, inputs, n_rows = np.random.default_rng(0), probe.inputs_read, probe.n_rows
    donors = generator.permutation(Probe(probe.model, background).n_rows)[:_MAX_BACKGROUND]
    donors = np.tile(donors, -(-n_orders(probe) // len(donors)))
    both = stack(probe.X, background)
    found, base = np.zeros((len(probe.names), n_rows)), np.zeros(n_rows)
    # At each step, one more of the donor's values gives way to the row's.
    steps, size = np.arange(len(inputs) + 1), max(probe.batch_rows // (len(inputs) + 1), 1)
    batches = np.split(steps[:, None], steps[probe.batch_rows :: probe.batch_rows])
    for donor in n_rows + donors:
        drawn = generator.permutation(inputs)
        for order, start in product((drawn, drawn[::-1]), range(0, n_rows, size)):
            rows, ranks = np.arange(start, min(start + size, n_rows)), np.full(len(probe.names), -1)
            ranks[order] = steps[:-1]
            tables = splice(both, rows, np.full_like(rows, donor), (ranks >= at for at in batches))
            parts = [answer(table, rows) for table in tables]
            answers = np.concatenate(parts) / (2 * len(donors))
            found[order[:, None], rows] += np.diff(answers, axis=0)
            base[rows] += answers[0]
    return found.T, base
