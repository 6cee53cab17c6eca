"""`fastmine train` and `fastmine evaluate`: one model."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from fastmine import output
from fastmine.cli import options
from fastmine.models import registry
from fastmine.models.registry import Role


def _known_model(name: str) -> str:
    if name not in (known := registry.names(Role.COMMAND)):
        raise BadParameter(f"{name!r} is not one of {', '.join(map(repr, known))}.")
    return name


Choice = Annotated[
    str,
    Option(
        "--model",
        metavar=f"[{'|'.join(registry.names(Role.COMMAND))}]",
        callback=_known_model,
        help='"rules" is crisp FSM, and "fsm" fuzzy.',
    ),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A parameter of the model. May be repeated."),
]
Monotonic = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN=1|-1",
        help="The answer only rises (1) or falls (-1) with the column. May be repeated.",
    ),
]


@options.expand_groups
def train(
    data: options.Data,
    *,
    roles: options.Roles,
    out: Annotated[Path, Option(metavar="MODEL", help="The file to save the model in.")],
    name: Choice = "ssv",
    changes: Changes = None,
    monotonic: Monotonic = None,
    force: options.Force = False,
    costs: options.Costs = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    reading: options.Reading,
) -> None:
    """Fit one model to all rows, and save it."""
    from fastmine.cli import facts, findings
    from fastmine.data.wording import sized
    from fastmine.models.common.sklearn_adapter import fit_model
    from fastmine.project.leakage import warn_of_leakage
    from fastmine.store import contains_rows, save

    output.check_free([out], Path(data).expanduser(), force)
    problem, layout = _pose(data, reading, roles)
    model = _make(name, problem, changes, monotonic, seed, options.parse_costs(costs))
    if not as_json:
        findings.show_problem(problem, layout)
    save(fit_model(model, problem.table, problem.y, problem.data.fit_weights), out)
    warn_of_leakage(problem)
    size, unit = model.size()
    if as_json:
        facts.show_json(
            {"target": problem.target, "task": problem.task, "rows": len(problem.table)}
            | {"time": problem.time, "model": name, "size": [size, unit], "file": out}
            | {"contains_rows": contains_rows(model)}
        )
    else:
        findings.show_section(f"{name}: {sized(size, unit)}", model.summary())
        print(f"\nWrote    {out}")


@options.expand_groups
def evaluate(
    data: options.Data,
    *,
    roles: options.Roles,
    name: Choice = "ssv",
    changes: Changes = None,
    monotonic: Monotonic = None,
    test: Annotated[
        str | None, Option(metavar="FILE", help="Score on these rows, in place of folds.")
    ] = None,
    costs: options.Costs = None,
    scoring: options.Scoring = None,
    folds: options.Folds = 10,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Shuffles of the folds.")] = 1,
    seed: options.Seed = 0,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    reading: options.Reading,
) -> None:
    """Estimate how well one kind of model does on new rows."""
    from fastmine.cli import facts, findings
    from fastmine.cli.lines import naming_lines
    from fastmine.data.lookup import find_column
    from fastmine.evaluation.estimate import estimate
    from fastmine.evaluation.study import Study, separate_set
    from fastmine.project.leakage import warn_of_leakage
    from fastmine.project.records import as_record

    problem, layout = _pose(data, reading, roles)
    mistakes = options.parse_costs(costs)
    model, separate = _make(name, problem, changes, monotonic, seed, mistakes), None
    if test is not None:
        rows = options.read_for(problem.table.schema, test, reading)
        labels = rows[find_column(problem.target, rows.columns, "target")]
        with naming_lines(test, reading):
            separate = separate_set(problem.data, rows, labels, problem.weight, roles["missing"])
    if not as_json:
        findings.show_problem(problem, layout)
    with naming_lines(test or data, reading), options.cluster(scheduler):
        study = Study.of([model], problem.data, mistakes, scoring, separate)
        evaluation = estimate(study, model, folds, repeats, seed, n_jobs=-1, verbose=True)
    warn_of_leakage(problem)
    if as_json:
        facts.show_json(
            {"target": problem.target, "task": problem.task, "time": problem.time, "model": name}
            | as_record(evaluation)
        )
    else:
        findings.show_section(f"{name} on new rows", str(evaluation))


def _pose(data: str, reading: dict[str, Any], roles: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The problem in a file, with the `options.Roles` of its columns, and how the file was read."""
    from fastmine.cli.lines import naming_lines
    from fastmine.data.files.reading import read_table
    from fastmine.project.problem import pose

    frame = read_table(data, **reading)
    with naming_lines(data, reading):
        return pose(frame, **roles, symbolic=reading.get("symbolic", ())), frame.attrs["layout"]


def _make(
    name: str, problem: Any, changes: Changes, monotonic: Monotonic, seed: int, costs: Any
) -> Any:
    from fastmine.data.labels import cost_matrix
    from fastmine.models.common.monotonic import monotonic_signs

    y = problem.y
    models = registry.create(Role.COMMAND, y.task, random_state=seed, costs=costs)
    if name not in models:
        raise ValueError(
            f"{name} needs classes, but the target is numeric: choose among {', '.join(models)}, "
            "or give --task classification"
        )
    cost_matrix(costs, y.classes)  # refuses costs that do not fit the target
    known = models[name].get_params()
    parameters: dict[str, Any] = {}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals or key not in known or key == "categorical_features":
            raise BadParameter(
                f"{change!r} is not NAME=VALUE for any of {', '.join(known)}", param_hint="--set"
            )
        parameters[key] = {"None": None, "True": True, "False": False}.get(value, value)
        with suppress(ValueError):
            parameters[key] = json.loads(value)
    if monotonic:
        if "monotonic" not in known:
            able = [key for key, own in models.items() if "monotonic" in own.get_params()]
            raise BadParameter(f"it needs --model {' or '.join(able)}", param_hint="--monotonic")
        parameters["monotonic"] = signs = _parse_signs(monotonic)
        monotonic_signs(
            signs, problem.table.schema, len(y.class_sizes)
        )  # before any fold is fitted
    return models[name].set_params(**parameters)


def _parse_signs(texts: list[str]) -> dict[str, int]:
    """Commas separate the entries too."""
    entry = r"\s*([^=]+?)\s*=\s*([-+]?1)\s*(?:,|$)"
    if bad := [text for text in texts if not re.fullmatch(f"(?:{entry})+", text)]:
        raise BadParameter(f"{bad[0]!r} is not like age=1,debt=-1", param_hint="--monotonic")
    return {column: int(sign) for text in texts for column, sign in re.findall(entry, text)}
