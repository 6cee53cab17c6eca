"""What the bootstrap committees for classes and for numbers share."""

from collections.abc import Iterable
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from fastmine.data.folds import as_generator
from fastmine.data.schema import Encoded
from fastmine.data.target import Target
from fastmine.models.base import Contributions, documented_fit, geometric_steps, heaviest_columns
from fastmine.models.committees import codec
from fastmine.models.committees.base import BaseCommittee
from fastmine.models.committees.forest import Forest, Plan
from fastmine.models.committees.forest_contributions import of_forest
from fastmine.models.committees.members import (
    MemberTask,
    Rows,
    check_member,
    fit_members,
    member_output,
)
from fastmine.models.committees.sampling import Sampling
from fastmine.models.common.holdout import Answers
from fastmine.models.common.parameters import check_count
from fastmine.models.common.resampling import canonical_order, weights_of

_OF_WHOLE_FOREST = ("oob_score_", "oob_rows_", "oob_answers_", "feature_importances_", "errors_")


class Bagging(BaseCommittee):
    """A forest, or copies of `estimator`, fitted to bootstrap samples and scored out of bag.

    Out-of-bag answers are probabilities or numbers, for the `oob_rows` of the sampling. They are
    NaN for a row that every member has seen.
    """

    estimator: Any
    n_estimators: int
    max_features: int | float | str | None
    random_state: Any
    verbose: bool
    forest_: Forest | None
    feature_importances_: np.ndarray
    _task: ClassVar[str]
    write_fields, read_fields = codec.write_bootstrap, codec.read_bootstrap

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each member to a sample of its own."""
        check_count("n_estimators", self.n_estimators)
        for model in self._templates():
            check_member(model, "estimator", task=self._task)
        table, y, weights, X, given_rows = self._learn_rows(X, y, sample_weight, groups)
        target, generator = self._learn_target(y, len(table)), as_generator(self.random_state)
        seeds = generator.integers(2**31, size=self.n_estimators)
        if self.takes_encoded() and (order := canonical_order(table, target.values)) is not None:
            table, target = table.take(order), target.take(order)
            weights = weights_of(weights, order)
            given_rows = order if given_rows is None else given_rows[order]
        sampling = Sampling.of(table, target, weights, generator, self.n_threads)

        self.forest_ = None
        members: list[Any] = []
        if self.estimator is None:
            plan = Plan(self.max_features, seeds, sampling, self.n_threads, self.verbose)
            found = self._fit_forest(table, target, plan)
        else:
            members, found = self._fit_members(self._rows(table, X), target, seeds, sampling)
        if self.forest_:
            self.feature_importances_ = table.schema.by_input(self.forest_.importances)

        judged = ~np.isnan(found.reshape(len(found), -1)[:, 0])
        rows, found = sampling.oob_rows["row"][judged].astype(np.intp), found[judged]
        self.oob_score_ = np.nan
        if len(rows):
            self.oob_score_ = self._score(target.take(rows), found, weights_of(weights, rows))
        self._note_answers(table, target, weights, Answers(rows, found))
        self.oob_rows_, self.oob_answers_ = rows, found
        if given_rows is not None:  # a row of a frequency table has become several
            self.oob_rows_, first = np.unique(given_rows[rows], return_index=True)
            self.oob_answers_ = found[first]
        self.members_ = members
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members. A forest's trees come as forests of one tree."""
        self._check_fitted()
        if not self.forest_:
            return self.members_
        return [self._single_tree(i) for i in range(len(self.forest_.roots))]

    def size(self) -> tuple[int, str]:
        return (len(self.forest_.roots), "trees") if self.forest_ else super().size()

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        if not hasattr(self, "feature_importances_"):
            return ""
        return f"Importances: {heaviest_columns(self.feature_importances_, self.schema_)}"

    def prediction_work(self) -> float:
        if not self.forest_:
            return super().prediction_work()
        return 40 * len(self.forest_.roots) + 4 * len(self.schema_)

    def has_exact_contributions(self) -> bool:
        return self.forest_ is not None

    def exact_contributions(self, table: Encoded, output: int) -> Contributions:
        assert self.forest_
        answers = member_output(self, Rows(table, None), getattr(self, "classes_", None))
        own = answers[:, output] if answers.ndim > 1 else answers
        values, base = of_forest(self.forest_, table, output, own, self.n_threads)
        return self._contributions(values, base, "probability")

    def complexity_grid(self, n_rows: int) -> tuple[dict[str, Any], str, list[Any]]:
        return {}, "n_estimators", geometric_steps(self.n_estimators)

    def _templates(self) -> list[Any]:
        return [] if self.estimator is None else [self.estimator]

    def _single_tree(self, i: int) -> Self:
        tree = copy(self)
        tree.forest_, tree.n_estimators = self.forest_ and self.forest_.only(i), 1
        for name in vars(self).keys() & _OF_WHOLE_FOREST:
            delattr(tree, name)
        return tree

    def _fit_members(
        self, rows: Rows, target: Target, seeds: np.ndarray, sampling: Sampling
    ) -> tuple[list[Any], np.ndarray]:
        """Return the fitted members, and their out-of-bag answers."""
        tasks = [MemberTask(self.estimator, seed) for seed in seeds.tolist()]
        members = fit_members(
            tasks, rows, target, self.n_threads or -1, self.verbose, sampling=sampling
        )
        oob_rows = sampling.oob_rows["row"].astype(np.intp)
        unseen = (np.flatnonzero(sampling.draw(seed)[1]) for seed in seeds)
        asked = (
            (member, rows.take(oob_rows[places]), places)
            for member, places in zip(members, unseen, strict=True)
            if len(places)
        )
        return members, self._out_of_bag(asked, len(oob_rows))

    def _fit_forest(self, table: Encoded, target: Any, plan: Plan) -> np.ndarray:
        """Set `forest_`, and return its out-of-bag answers."""
        raise NotImplementedError

    def _out_of_bag(self, asked: Iterable[tuple[Any, Rows, np.ndarray]], n_rows: int) -> np.ndarray:
        """Combine answers, given each member, the rows that it has not seen, and their places."""
        raise NotImplementedError

    def _score(self, target: Target, found: np.ndarray, weights: np.ndarray | None) -> float:
        raise NotImplementedError
