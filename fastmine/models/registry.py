"""The one list of models, which studies, committees, saved files and the command line read.

A new estimator needs its folder, a row here and its export in `fastmine/__init__.py`. This module
imports no model until one is asked for, so that `fastmine --help` stays quick.
"""

from collections.abc import Iterator, Mapping
from enum import Flag, auto
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, NamedTuple


class Role(Flag):
    """Where a model is used, besides being saved and loaded."""

    NONE = 0
    STUDY = auto()  # a project tries it
    COMMAND = auto()  # `--model` takes its name
    BASELINE = auto()  # `compare` adds it
    MEMBER = auto()  # of the default committee
    RULES = auto()  # it gives crisp rules, which the report shows
    READABLE = auto()  # a person can read the whole model
    SAMPLED = auto()  # of a large table, even the final model learns from a sample
    SQL = auto()  # `to_sql` takes it
    USUAL = STUDY | COMMAND


class Entry(NamedTuple):
    """A model by its name in projects and on the command line.

    Each estimator is a class, or its path as `module:Class`. `parameters` go to the constructor.
    """

    name: str
    classifier: type | str | None = None
    regressor: type | str | None = None
    transformer: type | str | None = None
    roles: Role = Role.USUAL
    parameters: Mapping[str, Any] = MappingProxyType({})


COMMITTEE = "committee"
_CONSTANT = MappingProxyType({"kind": "constant"})
_BASELINE = "fastmine.models.baselines:Baseline"
_FSM = "fastmine.models.fsm:FSMClassifier"

# In the order in which a study tries them: the readable and the simple ones first.
ENTRIES = [
    Entry(
        "ssv",
        "fastmine.models.tree:SSVTreeClassifier",
        "fastmine.models.tree:SSVTreeRegressor",
        roles=Role.USUAL | Role.RULES | Role.READABLE | Role.SQL,
    ),
    Entry(
        "rules",
        _FSM,
        roles=Role.USUAL | Role.RULES | Role.SAMPLED | Role.READABLE | Role.SQL,
        parameters={"membership": "rectangular"},
    ),
    Entry(
        "linear",
        _BASELINE,
        f"{_BASELINE}Regressor",
        roles=Role.USUAL | Role.BASELINE | Role.SAMPLED | Role.READABLE | Role.SQL,
    ),
    Entry(
        "additive",
        "fastmine.models.additive:AdditiveClassifier",
        "fastmine.models.additive:AdditiveRegressor",
        roles=Role.USUAL | Role.SAMPLED | Role.READABLE | Role.SQL,
    ),
    Entry(
        "knn",
        "fastmine.models.neighbors:WeightedKNNClassifier",
        "fastmine.models.neighbors:WeightedKNNRegressor",
        roles=Role.USUAL | Role.MEMBER | Role.SAMPLED,
    ),
    Entry("fsm", _FSM, roles=Role.USUAL | Role.MEMBER, parameters={"max_rules": None}),
    Entry(
        "incnet",
        "fastmine.models.incnet:IncNetClassifier",
        "fastmine.models.incnet:IncNetRegressor",
        roles=Role.USUAL | Role.MEMBER,
    ),
    Entry(
        "forest",
        "fastmine.models.committees:BootstrapCommittee",
        "fastmine.models.committees:BootstrapCommitteeRegressor",
        roles=Role.USUAL | Role.MEMBER,
    ),
    Entry(
        "boosted",
        "fastmine.models.boosting:BoostedTreesClassifier",
        "fastmine.models.boosting:BoostedTreesRegressor",
        roles=Role.USUAL | Role.MEMBER | Role.SQL,
    ),
    Entry("majority", _BASELINE, roles=Role.STUDY | Role.BASELINE, parameters=_CONSTANT),
    Entry(
        "mean",
        regressor=f"{_BASELINE}Regressor",
        roles=Role.STUDY | Role.BASELINE,
        parameters=_CONSTANT,
    ),
    Entry(
        COMMITTEE,
        "fastmine.models.committees:Committee",
        "fastmine.models.committees:CommitteeRegressor",
    ),
    Entry("k_classifier", "fastmine.models.committees:KClassifier", roles=Role.NONE),
    Entry("mds", transformer="fastmine.models.mds:MDS", roles=Role.NONE),
    Entry("scaler", transformer="fastmine.models.scaler:Scaler", roles=Role.NONE),
]


def register(entry: Entry) -> None:
    """Add a model that is defined outside fastmine, for as long as the process runs."""
    if any(entry.name == each.name for each in ENTRIES):
        raise ValueError(f"a model called {entry.name!r} is registered already")
    # The committee is tried after all that may be its members.
    ENTRIES.insert([each.name for each in ENTRIES].index(COMMITTEE), entry)


def names(role: Role) -> list[str]:
    return [entry.name for entry in ENTRIES if role in entry.roles]


def create(role: Role, task: str, **shared: Any) -> dict[str, Any]:
    """By name, new estimators with this role for "classification" or "regression".

    Each gets those of the `shared` parameters that it has, unless its entry sets them.
    """
    models = {}
    for entry in ENTRIES:
        estimator = entry.regressor if task == "regression" else entry.classifier
        if estimator and role in entry.roles:
            models[entry.name] = model = _resolved(estimator)(**entry.parameters)
            free = shared.keys() - entry.parameters.keys()
            if own := {name: shared[name] for name in free if hasattr(model, name)}:
                model.set_params(**own)
    return models


def estimator_classes() -> Iterator[Any]:
    for entry in ENTRIES:
        yield from map(
            _resolved, filter(None, (entry.classifier, entry.regressor, entry.transformer))
        )


def _resolved(estimator: type | str) -> Any:
    return resolve_name(estimator) if isinstance(estimator, str) else estimator
