"""`fastmine explain` and `fastmine rules`: looking into a saved model."""

import io
import re
import sys
from enum import StrEnum
from typing import Annotated

from typer import BadParameter, Option

from fastmine.cli import options

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Dialect(StrEnum):
    SQLITE = "sqlite"
    DUCKDB = "duckdb"
    POSTGRES = "postgres"
    MYSQL = "mysql"


class Output(StrEnum):
    PREDICTION = "prediction"
    PROBABILITY = "probability"
    RULE = "rule"


@options.expand_groups
def explain(
    path: options.Saved,
    data: options.Data,
    rows: Annotated[
        list[int] | None,
        Option("--row", min=0, metavar="N", help="Counted from 0. May be repeated.  [default: 0]"),
    ] = None,
    as_json: options.Json = False,
    *,
    reading: options.FileFormat,
) -> None:
    """Show why a model decides as it does about a row."""
    from fastmine.cli import facts
    from fastmine.cli.lines import naming_lines
    from fastmine.project import explanation
    from fastmine.store import load

    model = load(path)
    if not hasattr(model, "predict"):
        raise ValueError(f"{path} holds {type(model).__name__}, which predicts nothing")
    frame = options.read_for(model.schema_, data, reading)
    with naming_lines(data, reading):
        found = {row: explanation.explain(model, frame, row) for row in rows or [0]}
    if as_json:
        facts.show_json([{"row": row} | each.to_dict() for row, each in found.items()])
    else:
        print("\n\n".join(f"Row {row}\n{each}" for row, each in found.items()))


def rules(
    path: options.Saved,
    sql: Annotated[bool, Option("--sql", help="One SQL expression, in place of text.")] = False,
    dialect: Annotated[Dialect | None, Option(help="The engine that will run the SQL.")] = None,
    output: Annotated[
        Output | None, Option(help="What the SQL gives.  [default: prediction]")
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="CLASS", help="Whose probability it gives.  [default: the second class]"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print a model's rules, or the model as SQL."""
    from fastmine.cli import facts
    from fastmine.models.common.sql import to_sql
    from fastmine.rules.ruleset import RuleSet
    from fastmine.store import load

    for name, given in {"--dialect": dialect, "--output": output, "--label": label}.items():
        if given is not None and not sql:
            raise BadParameter("it needs --sql", param_hint=name)
    if label is not None and output is not Output.PROBABILITY:
        raise BadParameter("it needs --output probability", param_hint="--label")
    model = load(path)
    own = getattr(model, "rules_", None)
    if sql:
        text = to_sql(model, dialect, output or Output.PREDICTION, label)
    elif own is None:
        raise ValueError(f"{path} holds {type(model).__name__}, with no rules: train ssv or rules")
    else:
        text = str(own) if isinstance(own, RuleSet) else own.text()
    if as_json:
        listed = [
            vars(rule) | {"conditions": list(map(str, rule.conditions))} for rule in own or ()
        ]
        facts.show_json({"sql" if sql else "text": text, "rules": listed})
    elif sys.stdout.isatty() and _CONTROL.search(text):  # escaping them would change the SQL
        raise ValueError("a name or label has control characters: send the SQL to a file")
    else:
        if sql and isinstance(sys.stdout, io.TextIOWrapper):  # so would an encoding that lacks one
            sys.stdout.reconfigure(encoding="utf-8")
        print(text)
