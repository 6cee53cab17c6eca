"""Shapley values of any model, estimated from orders in which a row's values replace another's.

Each order is also taken backwards, which makes the estimate exact for pairs of columns. See
Mitchell and others (2022), "Sampling permutations for Shapley value estimation". All rows get the
same orders and background, so none depends on its neighbours in a table.
"""

from collections.abc import Callable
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

    `answer` takes a table of altered rows, and for each the row of the probe that it stands for.
    """
    generator, inputs, n_rows = np.random.default_rng(0), probe.inputs_read, probe.n_rows
    donors = generator.permutation(Probe(probe.model, background).n_rows)[:_MAX_BACKGROUND]
    donors = np.tile(donors, -(-n_orders(probe) // len(donors)))
    both = stack(probe.X, background)
    found, base = np.zeros((len(probe.names), n_rows)), np.zeros(n_rows)
    steps = np.arange(len(inputs) + 1)[:, None]
    size = max(probe.batch_rows // (2 * len(steps)), 1)
    for donor in n_rows + donors:
        order, ranks = generator.permutation(inputs), np.full(len(probe.names), len(steps))
        ranks[order] = range(len(order))
        # The donor's values give way to the row's, first in that order and then in its reverse.
        masks = np.concatenate([ranks >= steps, ranks < steps]) & (ranks < len(steps))
        for start in range(0, n_rows, size):
            rows = np.arange(start, min(start + size, n_rows))
            parts = [
                answer(splice(both, rows, np.full(len(rows), donor), own), np.tile(rows, len(own)))
                for own in np.array_split(
                    masks, min(len(masks) // probe.batch_rows + 1, len(masks))
                )
            ]
            forth, back = np.concatenate(parts).reshape(2, len(steps), -1) / (2 * len(donors))
            found[order[:, None], rows] += np.diff(forth, axis=0) - np.diff(back, axis=0)
            base[rows] += forth[0] + back[-1]
    return found.T, base
