"""An ordered set of rules that predicts, prints and reads back as the same model."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fastmine.data.columns import as_label_array, days_of, twins_among
from fastmine.data.schema import Kind, Schema
from fastmine.data.tables import as_table
from fastmine.errors import DataError
from fastmine.rules import parser, text
from fastmine.rules.conditions import names_in
from fastmine.rules.inference import infer_schema
from fastmine.rules.routing import Router, compile_rules, fill_missing
from fastmine.rules.rule import Rule, Rules

_MEANING = ("units", "dates", "zone", "order", "missing", "strays", "censored")


class RuleSet(Rules):
    """Rules that are tried in order: the first whose conditions all hold decides.

    It is a sequence of `Rule`. A tree has one in `rules_`, and `parse` makes one from text.

    Parameters
    ----------
    rules : iterable of Rule
        The rules, in the order in which they are tried.
    fills : mapping, optional
        By column, the value that stands in for a missing one. Models give one for each column that
        had no missing value in training.
    schema : Schema, optional
        The columns of the training table. Without it the rules describe their own columns.

    Attributes
    ----------
    fills : dict
        The entries of `fills` for the columns that the rules test.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastmine as fm
    >>> rules = fm.RuleSet.parse("if debt > 5000 and owner = no then refuse\\nelse grant")
    >>> rules.predict(pd.DataFrame({"debt": [9000, 100], "owner": ["no", "no"]})).tolist()
    ['refuse', 'grant']
    >>> len(rules), rules.n_premises
    (2, 2)
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        fills: Mapping[str, Any] | None = None,
        schema: Schema | None = None,
    ) -> None:
        self._rules = tuple(rules)
        if not self._rules:
            raise DataError("there are no rules")
        self._schema = schema or infer_schema(parser.Parsed([*self], dict(fills or {}), {}, {}, {}))
        self.fills = {name: fills[name] for name in self.columns if name in fills} if fills else {}

    @classmethod
    def parse(cls, text: str) -> "RuleSet":
        """Read rules from their printed text, or from text that is typed in the same form.

        Parameters
        ----------
        text : str
            One rule to a line.

        Returns
        -------
        RuleSet

        Raises
        ------
        DataError
            If a line breaks the grammar. The message gives its number.
        """
        parsed = parser.parse(text)
        return cls(parsed.rules, parsed.fills, infer_schema(parsed))

    @cached_property
    def columns(self) -> list[str]:
        """The names that the rules test, in order of first mention."""
        conditions = (condition for rule in self for condition in rule.conditions)
        return list(dict.fromkeys(name for each in conditions for name in names_in(each)))

    def apply(self, X: Any) -> np.ndarray:
        """Find the rule that decides each row.

        Parameters
        ----------
        X : table
            The rows. They need only the columns that the rules test.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index of the first rule that holds.
        """
        schema = self._schema
        if not schema.knows_all_levels:
            X = as_table(X)
            if not len(schema):
                return np.zeros(X.shape[0], dtype=np.intp)
            if X.names is None and all(re.fullmatch(r"x\d+", name) for name in schema.input_names):
                X.names = [f"x{j}" for j in range(X.shape[1])]
            elif X.names is None:
                raise DataError(f"the rules need a table with a column {schema.names[0]!r}")
        values = fill_missing(self._used.encode(X), self._fill_values)
        fired = self._router.leaves.searchsorted(self._router.find_leaves(values, None))
        if (fired == len(self)).any():
            raise DataError.about_row(
                "no rule covers ", fired.argmax(), ": end the rules with an 'else' line"
            )
        return fired

    def predict(self, X: Any) -> np.ndarray:
        """Give each row the label or value of the first rule that holds.

        Parameters
        ----------
        X : table
            The rows. They need only the columns that the rules test.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        predictions = [rule.prediction for rule in self]
        is_numeric = all(rule.value is not None for rule in self)
        return (np.array if is_numeric else as_label_array)(predictions).take(self.apply(X))

    def to_sql(
        self, dialect: str | None = None, output: str = "prediction", label: Any = None
    ) -> str:
        """One `CASE` expression that gives the answers of `predict`.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "mysql"} or None
            As for `fastmine.to_sql`.
        output : {"prediction", "probability", "rule"}, default="prediction"
            The answer of `predict`, the probability that the rule states, or that of `apply`.
        label : object, optional
            The class whose probability is wanted. By default it is the second of the sorted ones.

        Returns
        -------
        str
        """
        from fastmine.rules.sql.expression import rules_to_sql  # which imports Arrow

        own = self._rules, self.fills, self._twins(), self._schema
        return rules_to_sql(*own, dialect, output, label)

    def __str__(self) -> str:
        return text.format_rules(self._rules, self.fills, self._twins(), self._properties())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RuleSet) and (*self, self.fills) == (*other, other.fills)

    @cached_property
    def _used(self) -> Schema:
        return self._schema.only(set(self.columns))

    @cached_property
    def _router(self) -> Router:
        return compile_rules(self._rules, self._schema)

    @cached_property
    def _fill_values(self) -> np.ndarray:
        schema = self._schema
        values = np.full(len(schema), np.nan)
        for j, name in enumerate(schema.names):
            if name in self.fills and (levels := schema.levels_of(j)):
                values[j] = levels.index(self.fills[name])
            elif name in self.fills:
                values[j] = (days_of if schema.kinds[j] is Kind.DATE else float)(self.fills[name])
        return values

    def _properties(self) -> dict[str, dict[str, Any]]:
        """By input that the rules read: what changes the meaning of its cells, and its cycles."""
        schema, found = self._used, dict[str, dict[str, Any]]()
        for j, kind in enumerate(schema.input_kinds if schema.notations or schema.cycles else ()):
            fields = schema.notation(j).fields() if kind is not Kind.IGNORED else {}
            # A decimal comma shows by itself, unless a point marks thousands.
            shown = _MEANING + ("decimal",) * ("." in schema.notation(j).thousands)
            own = {key: fields[key] for key in shown if key in fields}
            cycles = (c for k, c in schema.cycles.items() if schema.kinds[k] is not Kind.IGNORED)
            if parts := tuple(sorted(part for source, part in cycles if source == j)):
                own["parts"] = parts
            found |= {schema.names[j]: own} if own else {}
        return dict(sorted(found.items()))

    def _twins(self) -> dict[str, list[Any]]:
        """By column, the levels that differ only in letter case or spaces.

        The text lists them, or rules that name one would take the other for a misspelling of it.
        """
        twins, used = {}, set(self.columns)
        for j, levels in self._schema.levels.items():
            if self._schema.names[j] in used and (found := twins_among(levels)):
                twins[self._schema.names[j]] = found
        return dict(sorted(twins.items()))
