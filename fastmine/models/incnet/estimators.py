"""The estimators."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.labels import cost_matrix, encode_known_labels, encode_labels, encode_targets
from fastmine.data.preprocessing import scaling
from fastmine.data.preprocessing.coder import MAX_SPARE, CodedRows, Coder
from fastmine.data.preprocessing.relevance import strata_of
from fastmine.data.preprocessing.target_encoding import TargetEncoding
from fastmine.data.schema import Encoded, learn_schema
from fastmine.data.weights import weigh_rows
from fastmine.errors import DataError
from fastmine.models.base import Classifier, Regressor, decide, geometric_steps
from fastmine.models.common.feature_selection import held_out, select_columns
from fastmine.models.common.fuzzy_units import UnitRules, lines_by_unit, read_unit
from fastmine.models.common.holdout import HoldOut
from fastmine.models.common.parameters import check_choice, check_count
from fastmine.models.common.resampling import in_settled_order
from fastmine.models.common.rule_models import RuleModel
from fastmine.models.incnet import codec, settings
from fastmine.models.incnet.networks import TRANSFERS, Networks
from fastmine.models.incnet.stream import WARM_UP_ROWS, WarmUp, Watch
from fastmine.models.incnet.training import HISTORY, Learner
from fastmine.models.incnet.weighing import Weighing, count_rows, weighted_batch
from fastmine.rules.fuzzy import About, FuzzyRuleSet
from fastmine.rules.rule import Rule

_MAX_STREAMED_LEVELS = 2**16
_DOC = """

    Parameters
    ----------
    transfer : "gaussian" or "bicentral"
        A bicentral unit also learns how steep its sides are, in each column.
    kalman : "fast" or "full"
        The fast filter couples only the weights. The full one couples all parameters, and a step
        costs the square of their number.
    max_units : int or None
        Of one network. None allows 64, or 128 from 20,000 rows on and in a stream; but for the full
        filter no more than make 600 parameters.
    scale : "standard", "range", "trimmed" or None
    categorical_features : "auto", or names, positions or a mask
    random_state : int, generator or None
        Orders the rows, and picks those that are held out.
    n_threads : int or None
        None uses all usable cores. The model does not depend on it.

    Attributes
    ----------
    rules_ : FuzzyRuleSet
        A rule for each unit, and one for each bias.
    n_units_ : int, or ndarray by class
    n_passes_ : int
        Over the training rows, for the networks that were kept.
    history_ : record array
        The rows learnt so far, the error and loss on rows not learnt, and the counts of units.
    """


class _IncNet(RuleModel):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from all rows, in several passes.

        Parameters
        ----------
        X : table
        y : a label or a number for each row
        sample_weight : a number for each row, or None
            The counts of a frequency table, or relative weights. 0 removes a row.
        groups : a value for each row, or None
            Rows of one group are held out together when the passes are counted.
        """
        self._check_parameters()
        table, y, weights, _, rows = self._learn_rows(X, y, sample_weight, groups)
        self._train(table, self._learn_target(y, len(table), None), weights, streams=False)
        n_given = len(table) if rows is None else count_rows(X)
        self.weighing_ = Weighing.after_fit(sample_weight, n_given, len(table))
        self.warm_up_: WarmUp | None = None
        return self

    @property
    def history_(self) -> np.recarray:
        self._check_fitted()
        return np.array(self.learner_.history, HISTORY).view(np.recarray)

    @cached_property
    def rules_(self) -> FuzzyRuleSet:
        self._check_fitted()
        networks, coder, rules = self.learner_.networks, self.coder_, []
        schema = self.encoding_.schema
        means = dict(zip(np.take(schema.names, coder.numbers), coder.centre, strict=True))
        for i, (label, unit, origin) in enumerate(self._outcomes()):
            n_units, weights = networks.states["n_units"][i], networks.weights[i]
            lines = lines_by_unit(networks.tiles[i], n_units)
            widest = np.lexsort(
                (-np.abs(weights[1:][:n_units]), networks.units["sharpness"][i, :n_units])
            )
            for u in widest:
                found, log_peak = read_unit(lines[u], TRANSFERS[networks.shape], coder, schema)
                # A missing number stands at its column's mean.
                found = [
                    replace(each, missing=np.exp(each.log_grade(means[each.column])).item())
                    if isinstance(each, About)
                    else each
                    for each in found
                ]
                weight = float(weights[1 + u] * np.exp(log_peak) * unit)
                rules.append(Rule(tuple(found), label, weight=weight))
            rules.append(Rule((), label, weight=weights.item(0) * unit + origin))
        return UnitRules(rules, self.encoding_, coder.limits)

    def size(self) -> tuple[int, str]:
        return int(self.learner_.networks.states["n_units"].sum()), "units"

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "max_units", geometric_steps(64)

    def holds_rows(self) -> bool:
        return self.warm_up_ is not None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        """Numbers, or indices of classes. The model's first batch settles those."""
        raise NotImplementedError

    def _prepare(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Before training: the rows' strata, and each network's class and first bias."""
        raise NotImplementedError

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def _outcomes(self) -> list[tuple[Any, float, float]]:
        """By network: its rules' label, and the unit and origin of its output."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        check_choice("transfer", self.transfer, TRANSFERS)
        check_choice("kalman", self.kalman, ("fast", "full"))
        check_choice("scale", self.scale, scaling.METHODS)
        check_count("max_units", self.max_units, optional=True)

    def _train(
        self, table: Encoded, y: np.ndarray, weights: np.ndarray | None, streams: bool
    ) -> None:
        table, y, weights = in_settled_order(table, y, weights)
        shape, full = TRANSFERS.index(self.transfer), self.kalman == "full"
        n_spare = (8 if full else MAX_SPARE) if streams else None
        generator = as_generator(self.random_state)
        strata, labels, biases = self._prepare(y, weights)
        plan = HoldOut.make(table, strata, generator, self.n_threads)
        classes = y if isinstance(self, Classifier) else strata_of(self._targets(y))
        n_classes = len(labels) if isinstance(self, Classifier) else None
        encoding, table = TargetEncoding.learn(
            table, y, n_classes, weights, streams=streams, unheard=held_out(plan)
        )
        selected = None if streams else select_columns(table, classes, plan)
        coder = Coder.learn(table, self.scale, self.n_threads, n_spare, selected, encoding.is_score)
        height = (2 + shape) * len(coder.numbers) + len(coder.shares)
        max_units = 128 if streams or len(table) >= 20_000 else 64
        max_units = self.max_units or min(max_units, max(600 // (1 + full * height), 4))

        own = self._settings.suited_to(coder.spread)
        networks = Networks.empty(shape, height, full, max_units, own, len(labels) * plan.n_sets)
        networks.states["label"] = np.tile(labels, plan.n_sets)
        networks.weights[:, 0] = np.tile(biases, plan.n_sets)
        learner = Learner(networks, generator)
        inputs = coder.code(table, self.n_threads)
        learner.train(inputs, self._targets(y), weights, plan, self.n_threads, self.verbose)
        self.coder_, self.watch_, self.n_passes_ = coder, Watch(), learner.n_passes
        self.encoding_, self.learner_ = encoding, learner

    def _train_stream(self, table: Encoded, y: np.ndarray, given: np.ndarray | None) -> None:
        """Afresh, on all of a stream's rows so far."""
        rows, weights = weigh_rows(table, y, given)
        learnt = table if rows is None else table.take(rows)
        self._train(learnt, y if rows is None else y[rows], weights, streams=True)
        kept = given if len(table) < WARM_UP_ROWS else None
        self.weighing_ = Weighing.after_fit(given, len(table), len(learnt))._replace(kept=kept)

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
            self.weighing_ = self.weighing_.keeping(given, len(warm_up.y), len(y))
            changed, n_rows = whole.table.schema.kinds != self.schema_.kinds, len(whole.y)
            if changed or n_rows >= min(2 * whole.n_fitted, WARM_UP_ROWS):
                self._train_stream(whole.table, whole.y, self.weighing_.kept)
                self.warm_up_ = whole._replace(n_fitted=n_rows) if n_rows < WARM_UP_ROWS else None
                self.schema_ = whole.table.schema
                return self
        elif self._outgrows(y):
            self._start_stream(X, y, classes, given)
            return self
        self._absorb(table, y, given)
        return self

    def _absorb(self, table: Encoded, y: np.ndarray, given: np.ndarray | None) -> None:
        """A batch's levels are scored by the earlier batches alone."""
        self.weighing_, weights = self.weighing_.joined(given, len(y))
        encoding = self.encoding_.extended(table.schema)
        scored = encoding.transform(table)
        coder = self.coder_.extended(scored)
        self.watch_, factor = self.watch_.rescaled(
            scored.values[:, coder.numbers], coder.centre, coder.factor
        )
        self.schema_, self.coder_ = table.schema, coder.rescaled(factor)
        self.encoding_ = encoding.updated(table, y, weights)
        # One wild target must not undo what all the others have taught.
        targets = (
            self._targets(y) if isinstance(self, Classifier) else self._targets(y).clip(-30, 30)
        )
        inputs = self.coder_.code(scored, self.n_threads)
        self.learner_.absorb(inputs, targets, weights, self.n_threads)

    def _outgrows(self, y: np.ndarray) -> bool:
        """Whether a stream's target has changed its scale so much that the network is no use."""
        return False

    def _read_out(self, X: Any, read: Callable[[CodedRows], np.ndarray]) -> np.ndarray:
        """What `read` makes of the rows, batch by batch."""
        batches = self._encode(X).batches(len(self.learner_.networks))
        scored = map(self.encoding_.transform, batches)
        parts = [read(self.coder_.code(part, self.n_threads)) for part in scored]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _outputs(self, inputs: CodedRows) -> np.ndarray:
        return self.learner_.readout.outputs(inputs, self.n_threads)


class IncNetClassifier(_IncNet, Classifier):
    saved_as = "incnet_classifier"
    __doc__ = (
        """A network for each class, which finds its own size, with calibrated probabilities.

    With `costs={(true, predicted): cost}` the decision is the one of least expected cost."""
        + _DOC
    )
    _settings = settings.CLASSES

    def __init__(
        self,
        *,
        transfer: str = "gaussian",
        kalman: str = "fast",
        max_units: int | None = None,
        scale: str | None = "standard",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            transfer=transfer,
            kalman=kalman,
            max_units=max_units,
            scale=scale,
            categorical_features=categorical_features,
            random_state=random_state,
            verbose=verbose,
            n_threads=n_threads,
        )
        self.costs = costs

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more batch.

        Parameters
        ----------
        X : table
        y : a label for each row
        classes : all labels, or None
            The first call needs them, unless its rows have them all.
        sample_weight : a number for each row, or None
            In one unit for the whole stream. 0 removes a row.
        """
        return self._partial_fit(X, y, classes, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        decisions = self._read_out(X, self._decisions)
        return self.classes_[decisions]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._read_out(X, self._probabilities)

    @property
    def n_units_(self) -> np.ndarray:
        self._check_fitted()
        return self.learner_.networks.states["n_units"].copy()

    def _probabilities(self, inputs: CodedRows) -> np.ndarray:
        return np.ascontiguousarray(self.learner_.softmax.probabilities(self._outputs(inputs)).T)

    def _decisions(self, inputs: CodedRows) -> np.ndarray:
        if self.cost_matrix_ is None:
            return self._outputs(inputs).argmax(axis=0)
        return decide(self._probabilities(inputs), self.cost_matrix_)

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            if classes is None:
                return self._learn_labels(y, n_rows).codes
            self._learn_labels(classes, len(classes))
        elif classes is not None:
            given = encode_labels(classes, len(classes)).classes.tolist()
            if given != self.classes_.tolist():
                raise DataError(f"classes is {given}, but was {self.classes_.tolist()} at first")
        self.cost_matrix_ = cost_matrix(self.costs, self.classes_)
        return encode_known_labels(y, n_rows, self.classes_).codes

    def _prepare(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        counts = np.bincount(y, weights, len(self.classes_))
        return y, np.arange(len(counts)), np.log((counts + 0.5) / (counts.sum() - counts + 0.5))

    def _outcomes(self) -> list[tuple[Any, float, float]]:
        return [(label, self.learner_.softmax.slope, 0) for label in self.classes_.tolist()]


class IncNetRegressor(_IncNet, Regressor):
    saved_as = "incnet_regressor"
    __doc__ = "A network that finds its own size, and says how sure it is." + _DOC
    _settings = settings.NUMBERS

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one more batch.

        Parameters
        ----------
        X : table
        y : a number for each row
        sample_weight : a number for each row, or None
            In one unit for the whole stream. 0 removes a row.
        """
        return self._partial_fit(X, y, None, sample_weight)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation of a new target about the prediction."""
        if not return_std:
            values = self._read_out(X, lambda rows: self._outputs(rows)[0])
            return values * self.target_unit_ + self.target_mean_
        both = self._read_out(
            X, lambda rows: self.learner_.values_and_deviations(rows, self.n_threads)
        )
        values, deviations = both.T * self.target_unit_
        return values + self.target_mean_, deviations

    @property
    def n_units_(self) -> int:
        self._check_fitted()
        return self.learner_.networks.states["n_units"].item()

    @property
    def history_(self) -> np.recarray:
        history = super().history_
        with np.errstate(over="ignore"):
            history.error = history.error * self.target_unit_ * self.target_unit_
        return history

    def _learn_target(self, y: Any, n_rows: int, classes: Any) -> np.ndarray:
        return encode_targets(y, n_rows)

    def _prepare(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
        own = scaling.learn_scaling(y[:, None], "standard", 1)
        self.target_mean_, self.target_unit_ = own.mean.item(), own.deviation.item()
        self.target_watch_ = Watch()
        return np.zeros(len(y), dtype=np.int32), np.array([-1]), np.zeros(1)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (y / 2 - self.target_mean_ / 2) / (self.target_unit_ or 1) * 2

    def _outgrows(self, y: np.ndarray) -> bool:
        old = np.array([self.target_unit_ and 1 / self.target_unit_])
        self.target_watch_, new = self.target_watch_.rescaled(y[:, None], self.target_mean_, old)
        return new.item() != old.item()

    def _outcomes(self) -> list[tuple[Any, float, float]]:
        return [(None, self.target_unit_, self.target_mean_)]
