"""A committee of different models."""

from collections import Counter
from typing import Any, Self

from sklearn.base import clone

from fastmine.data.schema import Encoded, listed
from fastmine.models import registry
from fastmine.models.base import documented_fit
from fastmine.models.committees import codec
from fastmine.models.committees.members import MemberTask, check_member, fit_members
from fastmine.models.committees.voting import VOTINGS, VotingCommittee
from fastmine.models.common.parameters import check_choice
from fastmine.models.registry import Role


class Committee(VotingCommittee):
    """Different classifiers that vote.

    Parameters
    ----------
    estimators : list of (name, model), or None
        Any of fastmine's or scikit-learn's, committees included. One that is wrapped in
        `FrozenEstimator` is not fitted again. None is a forest, IncNet, FSM and neighbours.
    voting : "soft" or "majority"
        The members' mean probability decides; or the majority does, and that mean breaks ties.
    costs : {(true, predicted): cost} or None
    categorical_features : "auto", or names, positions or a mask
    random_state, n_threads
        For the default members. With `n_threads=1`, members are fitted one after another.

    Attributes
    ----------
    estimators_ : list
    named_estimators_ : dict
    """

    saved_as = "committee"
    write_fields, read_fields = codec.write_mixed, codec.read_mixed

    _members_have_all_rows = True

    def __init__(
        self,
        estimators: Any = None,
        *,
        voting: str = "soft",
        costs: Any = None,
        categorical_features: Any = "auto",
        random_state: Any = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.voting = voting
        self.costs = costs
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each member to all rows."""
        check_choice("voting", self.voting, VOTINGS)
        named = self.named_members()
        table, y, weights, X, _ = self._learn_rows(X, y, sample_weight, groups)
        labels, tasks = (
            self._learn_labels(y, len(table)),
            [MemberTask(model) for model in named.values()],
        )
        self.names_ = list(named)
        self.members_ = fit_members(
            tasks, self._rows(table, X), labels, self.n_threads or -1, self.verbose, weights=weights
        )
        return self

    @classmethod
    def of_fitted(cls, members: dict[str, Any], table: Encoded, y: Any, **parameters: Any) -> Self:
        """What `fit` would give, from our own models that are fitted to this table already."""
        own = cls([(name, clone(model)) for name, model in members.items()], **parameters)
        own._learn_labels(y, len(own._learn_table(table)))
        own.names_, own.members_ = list(members), list(members.values())
        return own

    @property
    def named_estimators_(self) -> dict[str, Any]:
        return dict(zip(self.names_, self.estimators_, strict=True))

    def named_members(self) -> dict[str, Any]:
        """The members, before they are fitted."""
        if self.estimators is None:
            own = {"random_state": self.random_state, "n_threads": self.n_threads}
            return dict(reversed(registry.create(Role.MEMBER, "classification", **own).items()))
        pairs = self._pairs()
        if not pairs or len(pairs) != len(self.estimators):
            raise ValueError("estimators must be a list of (name, model), or None")
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(f"more than one member is called {listed(repeated)}")
        for name, model in pairs:
            if "__" in name or name in super().get_params(deep=False):
                raise ValueError(f"a member cannot be called {name!r}, which reads as a parameter")
            check_member(model, f"the member {name!r}", refits=False)
        return dict(pairs)

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        return f"Members: {', '.join(self.names_)}"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each member by its name, and its parameters as `name__parameter`."""
        parameters = super().get_params(deep=False)
        for name, model in self._pairs() if deep else ():
            own = model.get_params() if hasattr(model, "get_params") else {}
            parameters |= {name: model} | {f"{name}__{key}": value for key, value in own.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        self.estimators = parameters.pop("estimators", self.estimators)
        if any(name in parameters for name, _ in self._pairs()):
            self.estimators = [(name, parameters.pop(name, old)) for name, old in self._pairs()]
        return super().set_params(**parameters)

    def _pairs(self) -> list[tuple[str, Any]]:
        given = self.estimators if isinstance(self.estimators, list | tuple) else ()
        pairs = (each for each in given if isinstance(each, list | tuple) and len(each) == 2)
        return [(name, model) for name, model in pairs if isinstance(name, str)]

    def _templates(self) -> list[Any]:
        return [model for _, model in self._pairs() if hasattr(model, "get_params")]
