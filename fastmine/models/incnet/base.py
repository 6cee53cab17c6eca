"""What IncNet's classifier and regressor share: fitting, streaming and reading out rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.preprocessing import scaling
from fastmine.data.preprocessing.coder import MAX_SPARE, CodedRows, Coder
from fastmine.data.preprocessing.relevance import strata_of
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded, learn_schema
from fastmine.data.weights import weigh_rows
from fastmine.models.base import Classifier, documented_fit, geometric_steps
from fastmine.models.common.feature_selection import held_out, select_columns
from fastmine.models.common.fuzzy_units import UnitRules, parameters_by_unit, read_unit
from fastmine.models.common.holdout import Answers, HoldOut
from fastmine.models.common.parameters import check_choice, check_count
from fastmine.models.common.resampling import in_canonical_order
from fastmine.models.common.rule_models import RuleModel
from fastmine.models.incnet import codec, settings
from fastmine.models.incnet.networks import TRANSFERS, Networks
from fastmine.models.incnet.stream import WARM_UP_ROWS, ScaleMonitor, WarmUp
from fastmine.models.incnet.stream_weights import StreamWeights, count_rows, weighted_batch
from fastmine.models.incnet.training import HISTORY, Learner
from fastmine.rules.fuzzy import About, FuzzyRuleSet
from fastmine.rules.rule import Rule

_MAX_STREAMED_LEVELS = 2**16


class BaseIncNet(RuleModel):
    """Fitting, streaming and reading out rules, for a target of either kind."""

    write_fields, read_fields = codec.write, codec.read
    _settings: settings.IncNetSettings

    def __init__(
        self,
        *,
        transfer: str = "gaussian",
        kalman: str = "fast",
        max_units: int | None = None,
        scale: str | None = "standard",
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.transfer = transfer
        self.kalman = kalman
        self.max_units = max_units
        self.scale = scale
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from all rows, in as many passes as validation rows gain from."""
        self._check_parameters()
        table, y, weights, _, rows = self._learn_rows(X, y, sample_weight, groups)
        self._train(table, self._learn_target(y, len(table), None), weights, streams=False)
        n_given = len(table) if rows is None else count_rows(X)
        self.stream_weights_ = StreamWeights.after_fit(sample_weight, n_given, len(table))
        self.warm_up_: WarmUp | None = None
        return self

    @property
    def history_(self) -> np.recarray:
        """The course of training, as a record array."""
        self._check_fitted()
        return np.array(self.learner_.history, HISTORY).view(np.recarray)

    @cached_property
    def rules_(self) -> FuzzyRuleSet:
        """The networks as fuzzy rules: one for each unit, and one for each bias."""
        self._check_fitted()
        networks, coder, rules = self.learner_.networks, self.coder_, []
        schema, transfer = self.encoding_.schema, TRANSFERS[networks.shape]
        means = dict(zip(np.take(schema.names, coder.numbers), coder.centre, strict=True))
        for i, (label, unit, origin) in enumerate(self._rule_scales()):
            n_units, weights = networks.states["n_units"][i], networks.weights[i]
            parameters = parameters_by_unit(networks.tiles[i], n_units)
            widest = np.lexsort(
                (-np.abs(weights[1:][:n_units]), networks.units["sharpness"][i, :n_units])
            )
            for u in widest:
                found, log_peak = read_unit(parameters[u], transfer, coder, schema)
                # A missing number is imputed by its column's mean.
                found = [
                    replace(each, missing=np.exp(each.log_grade(means[each.column])).item())
                    if isinstance(each, About)
                    else each
                    for each in found
                ]
                weight = float(weights[1 + u] * np.exp(log_peak) * unit)
                rules.append(Rule(tuple(found), label, weight=weight))
            rules.append(Rule((), label, weight=weights.item(0) * unit + origin))
        return UnitRules(rules, self.encoding_, coder)

    def size(self) -> tuple[int, str]:
        return int(self.learner_.networks.states["n_units"].sum()), "units"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "max_units", geometric_steps(64)

    def holds_rows(self) -> bool:
        return self.warm_up_ is not None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        """The target as numbers or as indices of classes, which the first batch fixes."""
        raise NotImplementedError

    def _start_networks(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The strata for the hold-out, and each network's class and initial bias."""
        raise NotImplementedError

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def _rule_scales(self) -> list[tuple[Any, float, float]]:
        """By network: the label of its rules, and the unit and the origin of its output."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_choice("transfer", self.transfer, TRANSFERS)
        check_choice("kalman", self.kalman, ("fast", "full"))
        check_choice("scale", self.scale, scaling.METHODS)
        check_count("max_units", self.max_units, optional=True)

    def _train(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, streams: bool
    ) -> None:
        table, y, weights = in_canonical_order(table, y, weights)
        shape, full = TRANSFERS.index(self.transfer), self.kalman == "full"
        n_spare = (8 if full else MAX_SPARE) if streams else None
        generator = as_generator(self.random_state)
        strata, labels, biases = self._start_networks(y, weights)
        holdout = HoldOut.make(table, strata, generator, self.n_threads)
        classes = y if isinstance(self, Classifier) else strata_of(self._targets(y))
        n_classes = len(labels) if isinstance(self, Classifier) else None
        encoding, scored = TargetEncoding.learn(
            table, y, n_classes, weights, streams=streams, validation=held_out(holdout)
        )
        selected = None if streams else select_columns(scored, classes, holdout)
        coder = Coder.learn(
            scored, self.scale, self.n_threads, n_spare, selected, encoding.is_score
        )
        height = (2 + shape) * len(coder.numbers) + len(coder.shares)
        max_units = 128 if streams or len(table) >= 20_000 else 64
        max_units = self.max_units or min(max_units, max(600 // (1 + full * height), 4))

        own = self._settings.suited_to(coder.spread)
        networks = Networks.empty(shape, height, full, max_units, own, len(labels) * holdout.n_sets)
        networks.states["label"] = np.tile(labels, holdout.n_sets)
        networks.weights[:, 0] = np.tile(biases, holdout.n_sets)
        learner = Learner(networks, generator)
        inputs = coder.code(scored, self.n_threads)
        answers = learner.train(
            inputs, self._targets(y), weights, holdout, self.n_threads, self.verbose
        )
        self.coder_, self.scale_monitor_, self.n_passes_ = coder, ScaleMonitor(), learner.n_passes
        self.encoding_, self.learner_ = encoding, learner
        self._note_validation(table, y, weights, answers)

    def _train_stream(self, table: Encoded, y: np.ndarray, given: np.ndarray | None) -> None:
        """Fit afresh on all of a stream's rows so far."""
        rows, weights = weigh_rows(table, y, given)
        learnt = table if rows is None else table.take(rows)
        self._train(learnt, y if rows is None else y[rows], weights, streams=True)
        kept = given if len(table) < WARM_UP_ROWS else None
        self.stream_weights_ = StreamWeights.after_fit(given, len(table), len(learnt), kept)

    def _start_stream(self, X: Any, y: Any, classes: Any, given: np.ndarray | None) -> None:
        check_count("n_threads", self.n_threads, optional=True)
        # A few rows cannot show which levels are rare, or which numbers are codes.
        is_short = count_rows(X) < WARM_UP_ROWS
        table = learn_schema(X, self.categorical_features, self.n_threads, verbatim=is_short)
        self._learn_table(table)
        y = self._learn_target(y, len(table), classes)
        self._train_stream(table, y, given)
        self.warm_up_ = WarmUp.start(X, table, y)

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        has_begun = self.__sklearn_is_fitted__()
        if has_begun and sample_weight is not None and np.all(np.asarray(sample_weight) == 0):
            return self
        X, y, given = weighted_batch(X, y, sample_weight)
        if not has_begun:
            self._start_stream(X, y, classes, given)
            return self
        warm_up, owner = self.warm_up_, type(self).__name__
        max_levels = _MAX_STREAMED_LEVELS if warm_up or self.encoding_.means else MAX_SPARE
        schema = self.schema_.extended(X, warm_up.blank if warm_up else (), max_levels, owner)
        table = replace(schema, knows_all_levels=False).encode(X, self.n_threads, owner)
        table, y = replace(table, schema=schema), self._learn_target(y, len(table), classes)
        if not len(table):
            return self
        self.__dict__.pop("rules_", None)
        if warm_up:
            self.warm_up_ = whole = warm_up.joined(table, y)
            self.stream_weights_ = self.stream_weights_.keeping(given, len(warm_up.y), len(y))
            changed, n_rows = whole.table.schema.kinds != self.schema_.kinds, len(whole.y)
            if changed or n_rows >= min(2 * whole.n_fitted, WARM_UP_ROWS):
                self._train_stream(whole.table, whole.y, self.stream_weights_.kept)
                self.warm_up_ = whole._replace(n_fitted=n_rows) if n_rows < WARM_UP_ROWS else None
                self.schema_ = whole.table.schema
                return self
        elif self._outgrows_scale(y):
            self._start_stream(X, y, classes, given)
            return self
        self._learn_batch(table, y, given)
        return self

    def _learn_batch(self, table: Encoded, y: np.ndarray, given: np.ndarray | None) -> None:
        """Learn a batch once. Its target encoding comes from the earlier batches alone."""
        self.stream_weights_, weights = self.stream_weights_.joined(given, len(y))
        encoding = self.encoding_.extended(table.schema)
        scored = encoding.transform(table)
        coder = self.coder_.extended(scored)
        self.scale_monitor_, factor = self.scale_monitor_.rescaled(
            scored.values[:, coder.numbers], coder.centre, coder.factor
        )
        self.schema_, self.coder_ = table.schema, coder.rescaled(factor)
        self.encoding_ = encoding.updated(table, y, weights)
        # Clipping keeps one outlier from undoing what all the other targets have taught.
        limit = np.inf if isinstance(self, Classifier) else 30
        targets = self._targets(y).clip(-limit, limit)
        inputs = self.coder_.code(scored, self.n_threads)
        self._note_batch(table, y, weights, inputs)
        self.learner_.learn_batch(inputs, targets, weights, self.n_threads)

    def _note_validation(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, outputs: Answers
    ) -> None:
        """Learn what else the outputs for held-out rows tell."""

    def _note_batch(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, inputs: CodedRows
    ) -> None:
        """The same for a stream's batch, before the networks learn it."""

    def _outgrows_scale(self, y: np.ndarray) -> bool:
        """Whether a stream's target has changed its scale so much that the model must restart."""
        return False

    def _map_batches(self, X: Any, read: Callable[[CodedRows], np.ndarray]) -> np.ndarray:
        """Code the rows in batches, apply `read` to each, and join the results."""
        batches = self._encode(X).batches(len(self.learner_.networks))
        scored = map(self.encoding_.transform, batches)
        parts = [read(self.coder_.code(part, self.n_threads)) for part in scored]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _outputs(self, inputs: CodedRows) -> np.ndarray:
        return self.learner_.predictor.outputs(inputs, self.n_threads)
