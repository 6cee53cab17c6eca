"""Trains IncNet's networks: in passes with early stopping, or on a stream's batches."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastmine.data.preprocessing.coder import CodedRows
from fastmine.models.common.holdout import NEVER_HELD_OUT, Answers, HoldOut
from fastmine.models.common.resampling import effective_weights, resample, sample_of, weights_of
from fastmine.models.incnet.calibration import Softmax
from fastmine.models.incnet.networks import NO_FOLD, Networks, Predictor
from fastmine.progress import track

_COUNTS = ("n_units", "n_added", "n_pruned", "n_merged")
HISTORY = np.dtype(
    [("rows", np.int64), ("error", float), ("loss", float), *((n, np.int64) for n in _COUNTS)]
)
_CHECKPOINTS = (1, 2, 3, 5, 8, 12, 17, 24)
_PATIENCE = 2  # checkpoints
_CLEARLY_WORSE = 1.07  # a loss may rise a little on a plateau, before the network finds more
MAX_VALIDATED = 1000  # rows of a stream's batch
_MAX_BALANCED = 10_000  # rows
_BALANCING_STEPS = 3
_BIAS_PRIOR = 10  # the precision of a change in a logit
_MAX_MODEL_VARIANCE = 0.25  # the greatest share of the validation error that d'P d may explain
_MAX_ANSWERED = 8000  # rows
_MAX_OPTIMISM = 1.15  # the error on held-out rows over that on learnt ones
_STREAM_PRUNING = 1.0  # nothing else stops a stream's growth


@dataclass
class Learner:
    """One model's networks, with the calibration and the history that validation gave."""

    networks: Networks
    generator: np.random.Generator
    softmax: Softmax = field(default_factory=Softmax)
    history: list[tuple[float, ...]] = field(default_factory=list)
    n_passes: int = 0
    # For a numeric target:
    variance_factor: float = 1.0  # the weight of the filter's variance d'P d in a prediction's
    low: Any = np.inf  # by numeric column: the range of the rows learnt
    high: Any = -np.inf
    predictor: Predictor = field(init=False)  # a packed copy of the networks, made after learning

    def train(
        self,
        inputs: CodedRows,
        targets: np.ndarray,
        weights: np.ndarray | None,
        holdout: HoldOut,
        n_threads: int | None,
        verbose: bool,
    ) -> Answers:
        """Train a set of networks for each of the hold-out's, and keep the last at its best pass.

        Each pass resamples weighted rows in proportion to their weights. For a regressor, the
        result has the outputs that its intervals are learnt from.
        """
        networks, n_rows, pruning = self.networks, len(targets), self.networks.settings["pruning"]
        size = len(networks) // holdout.n_sets
        self.softmax = prior = Softmax.prior(size)
        final, validated = networks[-size:], networks[: holdout.n_folds * size]
        validated.states["held_out"] = np.arange(holdout.n_folds).repeat(size)
        held_out = holdout.test_rows
        tests, own = inputs.take(held_out), (holdout.folds[held_out], ..., np.arange(len(held_out)))

        max_passes = int(min(max(1500 / n_rows**0.5, 2), _CHECKPOINTS[-1]))
        self.n_passes, least, n_misses = max_passes, np.inf, 0
        answers = Answers.none()
        for n_passes in track(range(1, max_passes + 1), "Training", verbose):
            # A repeated row is no new evidence for a unit, so the pruning test gets stricter.
            networks.settings["pruning"] = pruning * n_passes**1.5
            order = resample(np.arange(n_rows), weights, self.generator)
            networks.learn(inputs, targets, holdout.folds, order, n_threads)
            if not holdout.n_folds:
                self.history.append(_checkpoint(final, n_passes * n_rows, np.nan, np.nan))
            elif n_passes in (*_CHECKPOINTS, max_passes):
                outputs = validated.predictor().outputs(tests, n_threads)
                outputs = outputs.reshape(holdout.n_folds, size, -1)[own]
                softmax, error, loss = self._validate(
                    prior, outputs.T.copy(), targets[held_out], weights_of(weights, held_out)
                )
                self.history.append(_checkpoint(final, n_passes * n_rows, error, loss))
                n_misses = n_misses + 1 if loss > _CLEARLY_WORSE * least else 0
                if loss < least:
                    self.networks, self.softmax = final.copy(), softmax
                    self.n_passes, least = n_passes, loss
                    answers = Answers(held_out, outputs[:, 0].astype(np.float64))
                elif n_misses == _PATIENCE:
                    break

        self.networks.states["held_out"] = NO_FOLD
        optimism = np.inf
        if self._regresses and holdout.n_folds == holdout.n_sets:
            learnt = self._answers(inputs, np.flatnonzero(holdout.folds != 0), n_threads)
            optimism = answers.error(targets) / learnt.error(targets)
        if holdout.n_folds == holdout.n_sets:
            # Learn the validation rows too. They are mixed with others, since the filter favours
            # the rows that it saw last.
            others = self.generator.integers(n_rows, size=3 * len(held_out))
            order = resample(np.concatenate([held_out, held_out, others]), weights, self.generator)
            self.networks.learn(inputs, targets, holdout.folds, order, n_threads)
        if holdout.n_folds and self._regresses:
            model_variance = self.networks.output_variances(tests, n_threads).mean()
            # The filter took each pass for new rows, which shrinks d'P d by their number. But the
            # fast filter overestimates d'P d, so the factor is capped.
            self.variance_factor = min(self.n_passes, _MAX_MODEL_VARIANCE * least / model_variance)
            self.networks.states["noise"] = least - self.variance_factor * model_variance
        needs_balancing = holdout.n_sets == 1 or weights is not None or size > 2
        if not self._regresses and holdout.n_folds and needs_balancing:
            self._balance(inputs, targets.astype(np.intp), weights, n_threads)
        self.networks.settings["pruning"] = _STREAM_PRUNING
        self.predictor = self.networks.predictor()
        self._extend_range(inputs)
        if optimism < _MAX_OPTIMISM:
            # The last rows have moved the network, and it errs much alike on old rows and new.
            answers = self._answers(inputs, np.arange(n_rows), n_threads)
            return answers._replace(factor=max(optimism, 1))
        if self._regresses and holdout.n_folds > 1:
            return answers.before_refit(
                targets, lambda rows: self._answers(inputs, rows, n_threads).predictions
            )
        return answers

    def learn_batch(
        self,
        inputs: CodedRows,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_threads: int | None,
    ) -> None:
        """Validate the networks on a stream's batch, and then learn it (prequential evaluation).

        A row is learnt once, or on average as many times as its weight says.
        """
        if not self.networks.writeable:  # as when it is mapped from a file
            self.networks = self.networks.copy()
        share = 1.0 if weights is None else float(weights.mean())
        order = resample(np.arange(len(targets)), weights, self.generator, share)
        if not len(order):
            return
        validated = order[:MAX_VALIDATED]
        outputs = self.predictor.outputs(inputs.take(validated), n_threads)
        self.softmax, *scores = self._validate(self.softmax, outputs, targets[validated], None)
        folds = np.full(len(targets), NEVER_HELD_OUT, dtype=np.int32)
        try:
            self.networks.learn(inputs, targets, folds, order, n_threads)
        finally:
            self.predictor = self.networks.predictor()
        self._extend_range(inputs)

        # An entry spans a fiftieth of the rows so far, or more, so the history stays short.
        start, end = (entry[0] for entry in [(0,), *self.history][-2:])
        if end - start < end / 50:
            old, share = self.history.pop()[1:3], len(order) / (end - start + len(order))
            scores = [a + share * (b - a) for a, b in zip(old, scores, strict=True)]
        self.history.append(_checkpoint(self.networks, end + len(order), *scores))

    def values_and_deviations(self, inputs: CodedRows, n_threads: int | None) -> np.ndarray:
        """By row: f, and the standard deviation of a standardised target about it."""
        (values,) = self.predictor.outputs(inputs, n_threads)
        (model_variances,) = self.networks.output_variances(inputs, n_threads)
        # d'P d vanishes far from all units, so the target's own variance takes over out of range.
        beyond = inputs.numbers - inputs.numbers.clip(self.low, self.high)
        unknown = -np.expm1(-np.square(beyond, dtype=np.float64).sum(axis=1))
        variances = self.networks.states["noise"] + self.variance_factor * model_variances + unknown
        return np.column_stack([values, np.sqrt(variances)])

    def _answers(self, inputs: CodedRows, rows: np.ndarray, n_threads: int | None) -> Answers:
        """A regressor's outputs for these rows, or for a sample of many."""
        rows = sample_of(rows, _MAX_ANSWERED)
        (outputs,) = self.networks.predictor().outputs(inputs.take(rows), n_threads)
        return Answers(rows, outputs.astype(np.float64))

    def _balance(
        self,
        inputs: CodedRows,
        labels: np.ndarray,
        weights: np.ndarray | None,
        n_threads: int | None,
    ) -> None:
        """Move the biases by Newton steps until the mean probabilities are the classes' shares.

        The filter favours its last rows, and resampling adds noise to that. Two classes need one
        step. More classes need several, since a step ignores how they move one another.
        """
        n_classes = len(self.networks)
        chances = (_MAX_BALANCED / n_classes / np.bincount(labels).clip(1)).clip(max=1)[labels]
        rows = np.flatnonzero(self.generator.random(len(labels)) < chances)
        counts = (1 if weights is None else weights[rows] / weights.mean()) / chances[rows]
        outputs = self.networks.predictor().outputs(inputs.take(rows), n_threads)
        totals, softmax = np.bincount(labels[rows], counts, n_classes), self.softmax
        for _ in range(_BALANCING_STEPS if n_classes > 2 else 1):
            shares = softmax.probabilities(outputs)
            residuals = totals - (shares * counts).sum(axis=1)
            curvatures = shares * (1 - shares) * counts * softmax.derivatives(outputs)
            steps = residuals / (curvatures.sum(axis=1) + _BIAS_PRIOR)
            steps = steps.clip(-1, 1) * (1 - 1 / n_classes) / softmax.slope
            self.networks.weights[:, 0] += steps
            outputs += steps[:, None]

    def _extend_range(self, inputs: CodedRows) -> None:
        if self._regresses:
            self.low = np.minimum(self.low, inputs.numbers.min(axis=0))
            self.high = np.maximum(self.high, inputs.numbers.max(axis=0))

    @property
    def _regresses(self) -> bool:
        return self.networks.states["label"][0] < 0

    def _validate(
        self, softmax: Softmax, outputs: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
    ) -> tuple[Softmax, float, float]:
        """The calibration, error and loss of outputs for rows that were not learnt."""
        if self._regresses:
            error = float(np.average((outputs[0] - truth) ** 2, weights=weights))
            return softmax, error, error
        evidence = None if weights is None else effective_weights(weights)
        softmax, loss = softmax.calibrated(outputs, truth.astype(np.intp), evidence)
        return softmax, float(np.average(outputs.argmax(axis=0) != truth, weights=weights)), loss


def _checkpoint(networks: Networks, n_rows: float, error: float, loss: float) -> tuple[float, ...]:
    return (n_rows, error, loss, *(networks.states[name].sum() for name in _COUNTS))
