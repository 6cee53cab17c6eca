"""What the records of all models share: the type, the parameters, the schema and the classes."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator

from fastmine.data.codec import read_schema, write_schema
from fastmine.data.schema import Schema
from fastmine.errors import DataError, ForeignModelError
from fastmine.models import registry
from fastmine.models.committees.base import BaseCommittee
from fastmine.models.committees.voting import VOTINGS
from fastmine.models.common.sklearn_adapter import Prepared
from fastmine.models.intervals.errors import ErrorModel
from fastmine.models.intervals.regressor import IntervalRegressor
from fastmine.record import Fields, Record
from fastmine.rules.codec import read_rule_set, write_rule_set
from fastmine.rules.ruleset import RuleSet
from fastmine.store.values import to_json

_FROZEN = "frozen"
_MAX_THREADS = 4096
_BY_NAME = ("feature_weights", "class_weight", "costs")  # these use a Series' index


def saved_classes() -> dict[str, Any]:
    """The estimators that a file may name. Loading builds no others."""
    return {each.saved_as: each for each in registry.estimator_classes()}


class Writer:
    """Converts models to records. A `title` is what error messages call the model."""

    def __init__(self) -> None:
        self.notes: list[str] = []  # of parameters that were left out

    def fitted(self, model: Any, title: str, shared: Schema | None = None) -> Fields:
        """The record of a fitted model. It omits the schema if that is the committee's `shared`."""
        fields = self._unfitted(model, title)
        if fields["type"] == _FROZEN:
            return fields
        if not model.__sklearn_is_fitted__():
            raise DataError(f"{title} is not fitted: call fit before saving it")
        fields["schema"] = None if model.schema_ is shared else write_schema(model.schema_)
        if is_classifier(model):
            fields |= {"classes": model.classes_, "cost_matrix": model.cost_matrix_}
        if isinstance(model, IntervalRegressor):
            fields["errors"] = model.errors_ and model.errors_.fields()
        if isinstance(model, BaseCommittee):
            names = getattr(model, "names_", range(len(model.members_)))
            fields["members"] = [
                self.fitted(member, f"the member {name!r}", model.schema_)
                for name, member in zip(names, model.members_, strict=True)
            ]
        return fields | model.write_fields()

    def _unfitted(self, model: Any, title: str) -> Fields:
        if type(model) is FrozenEstimator:
            return {"type": _FROZEN, "model": self.fitted(model.estimator, title)}
        if type(model) not in saved_classes().values():
            kind = type(model.estimator if isinstance(model, Prepared) else model).__name__
            subject = title if kind in title else f"{title}, a {kind},"
            raise ForeignModelError(
                f"{subject} cannot be saved: a file holds only fastmine's own models"
            )
        parameters = {}
        for name, value in model.get_params(deep=False).items():
            if name == "estimator" and value is not None:
                value = self._unfitted(value, "the member 'estimator'")
            elif name == "estimators" and value is not None:
                value = [
                    {"name": own, **self._unfitted(member, f"the member {own!r}")}
                    for own, member in value
                ]
            elif isinstance(value, RuleSet):
                value = write_rule_set(value)
            else:
                value = self._plain(model, name, value)
            parameters[name] = value
        return {"type": model.saved_as, "parameters": parameters}

    def _plain(self, model: Any, name: str, value: Any) -> Any:
        """A parameter's value in a form that a file can hold, or else its default, with a note."""
        if hasattr(value, "to_numpy"):
            by_name = name in _BY_NAME and hasattr(value, "items")
            value = dict(value.items()) if by_name else value.to_numpy()
        elif isinstance(value, range | frozenset | type({}.keys())):
            value = list(value)
        try:
            to_json(value, [])
        except DataError:
            default = signature(type(model)).parameters[name].default
            self.notes.append(
                f"{name} is a {type(value).__name__}, which a file cannot hold: the loaded model "
                f"predicts the same, but has {name}={default!r} if it is fitted again"
            )
            return default
        return value


def read_model(record: Record, shared: Schema | None = None) -> Any:
    """Build a fitted model from its record. A committee passes its schema as `shared`."""
    model = _read_unfitted(record)
    if isinstance(model, FrozenEstimator):
        return model
    own = shared is None or record.has("schema")
    schema = read_schema(record.record("schema")) if own else shared
    record.require(schema is not None and len(schema) > 0, "schema", "has no columns")
    model._adopt_schema(schema)
    if is_classifier(model):
        _read_classes(record, model)
    if isinstance(model, IntervalRegressor) and record.has("errors"):
        model.errors_ = ErrorModel.read(record.record("errors"), model.schema_)
    if isinstance(model, BaseCommittee):
        model.members_ = [read_model(each, schema) for each in record.records("members")]
    model.read_fields(record)
    return model


def _read_unfitted(record: Record) -> Any:
    kind = record.choice("type", [*(classes := saved_classes()), _FROZEN])
    if kind == _FROZEN:
        return FrozenEstimator(read_model(record.record("model")))
    own = record.record("parameters")
    parameters = dict(own.fields)  # those that a later release adds take their defaults
    if own.has("estimator") or kind == "k_classifier":
        parameters["estimator"] = _read_unfitted(own.record("estimator"))
    if own.has("estimators"):
        members = own.records("estimators")
        parameters["estimators"] = [
            (each.get("name", str), _read_unfitted(each)) for each in members
        ]
    if isinstance(parameters.get("prior_rules"), dict):
        parameters["prior_rules"] = read_rule_set(own.record("prior_rules"))
    # Prediction reads these. `fit` checks the others.
    if own.has("n_threads"):
        own.count("n_threads", 1, _MAX_THREADS)
    for name in filter(own.has, ("verbose", "simplify")):
        own.get(name, int | np.integer | np.bool_)
    votings = getattr(classes[kind], "votings", VOTINGS)
    for name, choices in (("voting", votings), ("weights", ("uniform", "distance"))):
        if name in parameters:
            own.choice(name, choices)
    return classes[kind](**parameters)


def _read_classes(record: Record, model: Any) -> None:
    classes = record.get("classes", np.ndarray)
    record.require(classes.ndim == 1 and len(classes) > 0, "classes", "are not a list")
    distinct = set(classes) if classes.dtype == object else np.unique(classes)
    record.require(len(distinct) == len(classes), "classes", "repeat a label")
    model.classes_, model.cost_matrix_ = classes, None
    if record.has("cost_matrix"):
        model.cost_matrix_ = record.floats("cost_matrix", len(classes), len(classes), least=0)
