"""Turns the outputs of the classes' networks into probabilities, calibrated on validation rows."""

from typing import NamedTuple

import numpy as np

_MEMORY = 5000  # rows: how far back a stream's calibration looks
_CHUNK_CELLS = 2**18
_BEND = 0.8
_SLOPES = np.geomspace(0.08, 4, 28, dtype=np.float32)[:, None]
_CHANCES = np.array([1e-6, 1e-4, 1e-3, 0.005, 0.015, 0.04, 0.08, 0.15, 0.3], dtype=np.float32)
# Two classes' networks each give the whole logit, so calibrated ones need a slope of a half.
_LOG_PRIOR = -4 * np.log(_SLOPES / 0.55) ** 2 - 20 * _CHANCES


class Softmax(NamedTuple):
    """A softmax of the classes' scores, mixed with equal shares for labels that are mere chance.

    `slope` is the inverse temperature. It and `chance` are posterior means on a grid. The order of
    a row's probabilities is always that of its outputs.
    """

    slope: float = 0.55
    chance: float = 0.001
    log_likelihood: np.ndarray | float = 0.0  # by slope and chance
    bend: float = 0.0  # see `scores`

    @classmethod
    def prior(cls, n_networks: int) -> "Softmax":
        """Before any rows. With two classes, whose logits are opposite, a bend would cancel."""
        return cls(bend=_BEND if n_networks > 2 else 0.0)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """Each one-against-rest logit f, moved the share `bend` of the way to 2 log sigmoid(f).

        No one slope suits the logits themselves. Two classes that compete for a row both report
        their odds, which needs a slope of a half, but a class that loses to all needs a slope of
        1, or a rare one gets several times its share. Normalised sigmoids (Zadrozny and Elkan,
        2002) suit both. What is left of f still tells apart two classes that both claim a row.
        """
        if not self.bend:
            return outputs
        sizes = np.abs(outputs)
        return outputs - self.bend * (sizes + 2 * np.log(1 + np.exp(-sizes)))

    def derivatives(self, outputs: np.ndarray) -> np.ndarray:
        """The derivative of each score by its output."""
        return 1 - self.bend * np.tanh(outputs / 2)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """The probabilities by class and row, as the outputs are."""
        scores = self.scores(outputs)
        shares = scores - scores.max(axis=0)
        shares *= self.slope
        np.exp(shares, out=shares)
        # Summed class by class, so that a row's answer does not depend on its batch.
        shares *= (1 - self.chance) / sum(shares)
        shares += self.chance / len(shares)
        return shares

    def calibrated(
        self, outputs: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> tuple["Softmax", float]:
        """The posterior given these rows too, and their log loss. A weight of 1 is one row.

        The likelihood of earlier rows decays, so that the calibration follows a stream.
        """
        n_classes, n_rows = outputs.shape
        scores = self.scores(outputs)
        margins = (scores - scores[labels, np.arange(n_rows)]).astype(np.float32)
        n_chunks, own = 1 + n_rows * (n_classes + len(_CHANCES)) * len(_SLOPES) // _CHUNK_CELLS, 0.0
        n_chunks, evidence = min(n_chunks, n_rows), n_rows if weights is None else weights.sum()
        by_row = np.ones(n_rows, "f4") if weights is None else weights.astype("f4")
        for part, counts in zip(
            np.array_split(margins, n_chunks, axis=1), np.array_split(by_row, n_chunks), strict=True
        ):
            odds = np.exp((_SLOPES[..., None] * part).clip(-30, 30))
            shares = 1 / odds.sum(axis=1, keepdims=True)
            likelihoods = shares * (1 - _CHANCES[:, None]) + _CHANCES[:, None] / n_classes
            logs = np.log(likelihoods)
            own += (logs if weights is None else logs * counts).sum(axis=2).astype(np.float64)
        total = np.exp(-evidence / _MEMORY) * self.log_likelihood + own
        posterior = np.exp(total + _LOG_PRIOR - (total + _LOG_PRIOR).max())
        posterior /= posterior.sum()
        slope, chance, loss = (
            (posterior * each).sum().item() for each in (_SLOPES, _CHANCES, -own)
        )
        return Softmax(slope, chance, total, self.bend), loss / evidence
