"""A committee of different models."""

from collections import Counter
from typing import Any, Self

from sklearn.base import clone

from fastmine.data.schema import Encoded
from fastmine.data.wording import listed
from fastmine.models import registry
from fastmine.models.base import documented_fit
from fastmine.models.committees import codec
from fastmine.models.committees.members import MemberTask, check_member, fit_members
from fastmine.models.committees.voting import VOTINGS, VotingCommittee
from fastmine.models.common.parameters import check_choice
from fastmine.models.registry import Role


class Committee(VotingCommittee):
    """Different classifiers that learn from the same rows, and vote.

    Parameters
    ----------
    estimators : list of (str, classifier), default=None
        The members and their names: any of fastmine's or scikit-learn's classifiers, committees
        included. One that is wrapped in `FrozenEstimator` is not fitted again. None is a forest,
        IncNet, FSM and nearest neighbours.
    voting : {"soft", "majority"}, default="soft"
        With "soft", the members' mean probability decides. With "majority", the most votes do, and
        that mean breaks ties.
    costs : dict, default=None
        The cost of each error, as `{(true, predicted): cost}`. An error that is not listed costs 1.
        `predict` then chooses the class with the least expected cost.
    categorical_features : "auto", list of str or int, or mask, default="auto"
        Numeric columns to treat as categorical. Text, categories and booleans always are.
    random_state : int, Generator or None, default=0
        The seed of the default members. Members that you give keep their own.
    verbose : bool, default=False
        Whether to show the progress of `fit`.
    n_threads : int, default=None
        None uses all usable cores, and 1 fits the members one after another. The model does not
        depend on it.

    Attributes
    ----------
    estimators_ : list
        The fitted members.
    named_estimators_ : dict
        The fitted members by name.
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_columns,)
        The names of those columns, if they had names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fastmine import BootstrapCommittee, Committee
    >>> X, y = load_iris(return_X_y=True)
    >>> committee = Committee([("forest", BootstrapCommittee()), ("bayes", GaussianNB())])
    >>> committee.fit(X, y).predict(X[[0, 70]]).tolist()
    [0, 2]
    >>> committee.agreement(X[[0, 70]]).tolist()
    [1.0, 0.5]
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
        """Assemble what `fit` would give, from models that are fitted already.

        Parameters
        ----------
        members : dict
            fastmine's classifiers by name, each fitted to `table` and `y`.
        table : Encoded
            The encoded training rows.
        y : array-like of shape (n_rows,)
            Their labels.
        **parameters
            The committee's other parameters.

        Returns
        -------
        Committee
            The fitted committee, which holds the members themselves and not copies.
        """
        own = cls([(name, clone(model)) for name, model in members.items()], **parameters)
        own._learn_labels(y, len(own._learn_table(table)))
        own.names_, own.members_ = list(members), list(members.values())
        return own

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members by name."""
        return dict(zip(self.names_, self.estimators_, strict=True))

    def named_members(self) -> dict[str, Any]:
        """Check `estimators`, and return the members that `fit` would copy.

        Returns
        -------
        dict
            The models by name: the default ones if `estimators` is None.
        """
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
        Committee
            This committee.
        """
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
