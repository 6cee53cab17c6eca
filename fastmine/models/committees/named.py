"""What the committees of different models share: members by name, and their weights."""

from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

from sklearn.base import clone

from fastmine.data.schema import Encoded
from fastmine.data.wording import listed
from fastmine.models import registry
from fastmine.models.base import documented_fit
from fastmine.models.committees import codec
from fastmine.models.committees.base import BaseCommittee
from fastmine.models.committees.cross_validation import weigh_members
from fastmine.models.committees.members import MemberTask, check_member, fit_members
from fastmine.models.committees.pooling import Pool
from fastmine.models.committees.voting import VOTINGS
from fastmine.models.common.holdout import Answers
from fastmine.models.common.parameters import check_choice
from fastmine.models.common.sklearn_adapter import task_of
from fastmine.models.registry import Role

if TYPE_CHECKING:
    import pandas as pd

WEIGHTED = "weighted"
_REPEATS = 3  # of a default member that can average its own draws, in the final fit only


class NamedCommittee(BaseCommittee):
    """A committee of `(name, model)` pairs, which keeps those that have a weight in its `pool_`."""

    write_fields, read_fields = codec.write_mixed, codec.read_mixed
    votings = (WEIGHTED, *VOTINGS)

    estimators: Any
    voting: str
    random_state: Any
    verbose: bool
    _members_have_all_rows = True

    @documented_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Weigh the members on held-out rows, and fit those that earn a weight to all rows."""
        check_choice("voting", self.voting, self.votings)
        named = self.named_members()
        table, y, weights, X, _ = self._learn_rows(X, y, sample_weight, groups)
        rows, target = self._rows(table, X), self._learn_target(y, len(table))
        self.candidates_, self.pool_ = list(named), Pool.even(len(named))
        answers = None
        if self.voting == WEIGHTED:
            self.pool_, answers = weigh_members(
                named, rows, target, weights, self.random_state, self.n_threads, self.verbose
            )
        if self.estimators is None:
            named = self._default_members(n_repeats=_REPEATS)
        tasks = [MemberTask(named[name]) for name in self.names_]
        self.members_ = fit_members(
            tasks, rows, target, self.n_threads or -1, self.verbose, weights=weights
        )
        if answers:
            self._note_answers(table, target, weights, answers)
        return self

    @classmethod
    def of_fitted(
        cls,
        members: dict[str, Any],
        table: Encoded,
        y: Any,
        pool: Pool | None = None,
        answers: Answers | None = None,
        weights: Any = None,
        **parameters: Any,
    ) -> Self:
        """Assemble a committee from models that are fitted already.

        Parameters
        ----------
        members : dict
            fastmine's models by name, each fitted to `table` and `y`.
        table : Encoded
            The encoded training rows.
        y : array-like of shape (n_rows,)
            Their labels or numbers.
        pool : Pool, default=None
            The members' weights. By default they are equal.
        answers : Answers, default=None
            Some rows' indices, and what the committee predicted for them without having learnt
            them. A regressor's intervals follow from those.
        weights : ndarray of shape (n_rows,), default=None
            What each row counts for in the intervals.
        **parameters
            The committee's other parameters.

        Returns
        -------
        self
            The fitted committee, which holds the members themselves and not copies.
        """
        pairs = [(name, clone(model)) for name, model in members.items()]
        own = cls().set_params(estimators=pairs, **parameters)
        target = own._learn_target(y, len(own._learn_table(table)))
        own.candidates_, own.pool_ = list(members), pool or Pool.even(len(members))
        own.members_ = [members[name] for name in own.names_]
        if answers:
            own._note_answers(table, target, weights, answers)
        return own

    @property
    def weights_(self) -> "pd.Series":
        """Each member's share of the vote by name, which is 0 for one that was dropped."""
        import pandas as pd

        self._check_fitted()
        return pd.Series(self.pool_.weights, self.candidates_, name="weight", copy=True)

    @property
    def names_(self) -> list[str]:
        """The names of the members in `estimators_`."""
        return list(compress(self.candidates_, self.pool_.weights))

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members by name, without those that were dropped."""
        return dict(zip(self.names_, self.estimators_, strict=True))

    def named_members(self) -> dict[str, Any]:
        """Check `estimators`, and return the members that `fit` would copy.

        Returns
        -------
        dict
            The models by name: the default ones if `estimators` is None.
        """
        if self.estimators is None:
            return self._default_members()
        pairs = self._pairs()
        if not pairs or len(pairs) != len(self.estimators):
            raise ValueError("estimators must be a list of (name, model), or None")
        if repeated := [name for name, n in Counter(name for name, _ in pairs).items() if n > 1]:
            raise ValueError(f"more than one member is called {listed(repeated)}")
        for name, model in pairs:
            if "__" in name or name in super().get_params(deep=False):
                raise ValueError(f"a member cannot be called {name!r}, which reads as a parameter")
            check_member(model, f"the member {name!r}", refits=False, task=task_of(self))
        return dict(pairs)

    def summary(self, *, all_rules: bool = False, quick: bool = False) -> str:
        if self.voting != WEIGHTED:
            return f"Members: {', '.join(self.names_)}"
        pairs = sorted(zip(self.candidates_, self.pool_.weights, strict=True), key=lambda p: -p[1])
        kept = ", ".join(f"{name} {weight:.2f}" for name, weight in pairs if weight)
        dropped = ", ".join(name for name, weight in pairs if not weight)
        return f"Weights: {kept}" + (dropped and f"\nDropped: {dropped}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the committee's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add each member by its name, and its parameters as `name__parameter`.

        Returns
        -------
        dict
            The values by name.
        """
        parameters = super().get_params(deep=False)
        for name, model in self._pairs() if deep else ():
            own = model.get_params() if hasattr(model, "get_params") else {}
            parameters |= {name: model} | {f"{name}__{key}": value for key, value in own.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set the parameters of the committee or of its members.

        Parameters
        ----------
        **parameters
            Values by the names that `get_params` gives. A member's name replaces that member.

        Returns
        -------
        self
            This committee.
        """
        self.estimators = parameters.pop("estimators", self.estimators)
        if any(name in parameters for name, _ in self._pairs()):
            self.estimators = [(name, parameters.pop(name, old)) for name, old in self._pairs()]
        return super().set_params(**parameters)

    def _default_members(self, **shared: Any) -> dict[str, Any]:
        shared |= {"random_state": self.random_state, "n_threads": self.n_threads}
        return dict(reversed(registry.create(Role.MEMBER, task_of(self), **shared).items()))

    def _pairs(self) -> list[tuple[str, Any]]:
        given = self.estimators if isinstance(self.estimators, list | tuple) else ()
        pairs = (each for each in given if isinstance(each, list | tuple) and len(each) == 2)
        return [(name, model) for name, model in pairs if isinstance(name, str)]

    def _templates(self) -> list[Any]:
        return [model for _, model in self._pairs() if hasattr(model, "get_params")]
