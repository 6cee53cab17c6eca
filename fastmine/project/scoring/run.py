"""A whole run: what may be written, what is refused, and what the user is told."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from fastmine import output
from fastmine.data.schema import listed
from fastmine.errors import DataError, DataWarning
from fastmine.parallel import Workers
from fastmine.project.scoring import datasets
from fastmine.project.scoring.drift import Inspector, Tally, mostly_rejected
from fastmine.project.scoring.formats import format_of
from fastmine.project.scoring.rejects import join_rejects
from fastmine.project.scoring.scorer import Part, Scorer
from fastmine.store import load

Place = str | PathLike[str]


class Summary(NamedTuple):
    rows_in: int
    rows_out: int
    rejected: int
    doubtful: int
    columns: list[str]  # those that were added


def predict_file(
    model: Any,
    data: Place,
    out: Place,
    *,
    rejects: Place | None = None,
    force: bool = False,
    overwrite: bool = False,
    verbose: bool = False,
    **reading: Any,
) -> Summary:
    """Write the rows of a file, or of a folder of Parquet files, with a model's predictions.

    `model` is fitted, or the path of a saved one. `reading` overrides guesses about the file:
    `separator`, `decimal`, `encoding`, `header` or `sheet`.
    """
    source, out = Path(data).expanduser(), Path(out).expanduser()
    rejects = None if rejects is None else Path(rejects).expanduser()
    saved = [Path(model).expanduser()] if isinstance(model, str | PathLike) else []
    _check_places(source, saved, out, rejects, overwrite)
    model = load(saved[0]) if saved else model
    if not (hasattr(model, "predict") and hasattr(model, "schema_")):
        raise DataError(f"this {type(model).__name__} is no fitted classifier or regressor")

    scorer, guard = Scorer(model, reading), _Guard(Inspector(model), source, force)
    with ExitStack() as stack:
        aside = rejects and stack.enter_context(output.whole_or_nothing(rejects))
        draft = stack.enter_context(output.whole_or_nothing(out))
        if source.is_dir():
            tally, added = _score_folder(scorer, guard, source, draft, aside, verbose)
        else:
            part = Part(source, draft, aside, {})
            survey = partial(scorer.survey, part)
            tally, added = scorer.score(part, lambda tally: guard.watch(tally, survey))
        guard.conclude(tally)
    n_rows = tally.n_scored + tally.n_rejected
    return Summary(n_rows, tally.n_scored, tally.n_rejected, tally.n_doubtful, added)


class _Guard:
    """Refuses a grossly different file. Only all its rows can show that, since it may be sorted."""

    def __init__(self, inspector: Inspector, source: Path, force: bool) -> None:
        self._inspector, self._source, self._force = inspector, source, force
        self._has_surveyed = False

    def watch(self, tally: Tally, survey: Callable[[list[str]], Tally]) -> None:
        """At the first suspicion, read ahead in the suspect columns before more is scored."""
        if self._force or self._has_surveyed:
            return
        if suspects := self._inspector.differences(tally):
            self._has_surveyed = True
            whole = replace(survey(list(suspects)), relevance=tally.relevance)
            self._object(list(self._inspector.differences(whole).values()))

    def conclude(self, tally: Tally) -> None:
        found = [mostly_rejected(tally), *self._inspector.differences(tally).values()]
        self._object(list(filter(None, found)))
        for name, count in self._inspector.new_levels(tally).items():
            message = f"has a level that training never saw in {count:,} of {tally.n_scored:,} rows"
            warnings.warn(f"column {name!r} {message}", DataWarning, stacklevel=3)

    def _object(self, differences: list[str]) -> None:
        if not differences:
            return
        differences = list(dict.fromkeys(differences))  # a date and its cycles say the same
        message = f"{self._source} is unlike the training data: {listed(differences, 3, str)}"
        if not self._force:
            raise DataError(f"{message}. To score it anyway, give --force")
        warnings.warn(message, DataWarning, stacklevel=4)


def _score_folder(
    scorer: Scorer, guard: _Guard, source: Path, out: Path, rejects: Path | None, verbose: bool
) -> tuple[Tally, list[str]]:
    source, out, parts = source.absolute(), out.absolute(), []  # workers start in other folders
    for i, file in enumerate(datasets.files_of(source)):
        (out / file).parent.mkdir(parents=True, exist_ok=True)
        aside = rejects and out / f"_rejects{i}.csv"
        parts.append(Part(source / file, out / file, aside, datasets.keys_of(file)))
    empty = Tally.empty(scorer.model.schema_)

    # A table too large for threads of their own: here, the files take turns with all cores.
    with Workers(partial(_call, scorer), -1, 2**62, verbose) as workers:

        def survey(names: list[str]) -> Tally:
            return sum(workers.run([(Scorer.survey, p, names) for p in parts], "Checking"), empty)

        tasks = [(Scorer.score, part) for part in parts]
        ((first, added),) = workers.run(tasks[:1], "Scoring")
        guard.watch(first, survey)
        tally = sum((tally for tally, _ in workers.run(tasks[1:], "Scoring")), first)
    if rejects:
        join_rejects([part.rejects for part in parts if part.rejects], rejects)
    return tally, added


def _call(scorer: Scorer, task: Sequence[Any]) -> Any:
    method, *arguments = task
    return method(scorer, *arguments)


def _check_places(
    source: Path, saved: list[Path], out: Path, rejects: Path | None, overwrite: bool
) -> None:
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    written = {"--out": out} | ({"--rejects": rejects} if rejects else {})
    others = [("the input", source), *(("the model", path) for path in saved)]
    for option, path in written.items():
        for role, other in others:
            if output.overlap(path, other):
                raise DataError(f"{path} would write over or into {role}: choose another {option}")
        is_folder = option == "--out" and source.is_dir()
        if path.exists() and not (path.is_dir() if is_folder else path.is_file()):
            raise DataError(f"{option} should be a {'folder' if is_folder else 'file'}, not {path}")
        if path.exists() and not overwrite:
            raise DataError(f"{path} exists: choose another {option}, or give --overwrite")
        others.append(("the output", path))
    if not source.is_dir():
        format_of(out, {})
    elif out.suffix.lower() in (".csv", ".tsv", ".gz"):
        raise DataError(f"a folder is scored into a folder of Parquet files, not into {out}")
    else:
        datasets.check_replaceable(out)
    if rejects and rejects.suffix.lower() in (".parquet", ".gz", ".tsv", ".xlsx"):
        raise DataError(f"rejects are written as plain CSV, so {rejects} should end in .csv")
