"""`predict_file`: checks the paths, scores a file or a folder, and refuses one that has drifted."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from fastmine import output
from fastmine.data.columns import spelling
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning
from fastmine.parallel import Workers
from fastmine.project.scoring import datasets
from fastmine.project.scoring.drift import Counts, DriftDetector, mostly_rejected
from fastmine.project.scoring.formats import format_of
from fastmine.project.scoring.rejects import join_rejects
from fastmine.project.scoring.request import check_request
from fastmine.project.scoring.scorer import Part, Scorer
from fastmine.store import load

Place = str | PathLike[str]


class Summary(NamedTuple):
    """What `predict_file` read and wrote.

    Attributes
    ----------
    rows_in : int
        The rows that were read.
    rows_out : int
        The rows that were scored and written.
    rejected : int
        The unreadable rows that went to `rejects`.
    doubtful : int
        The written rows whose `doubt` column gives a reason.
    columns : list of str
        The names of the columns that were added.
    positive : str or None
        The class that the threshold and the reasons are for, if they are for one.
    flagged : int or None
        The rows that reached the threshold, if there is one.
    scale : str or None
        What the reasons' contributions add up to: "prediction", "probability", "log-odds", or for
        more than two classes "logit".
    """

    rows_in: int
    rows_out: int
    rejected: int
    doubtful: int
    columns: list[str]
    positive: str | None = None
    flagged: int | None = None
    scale: str | None = None


def predict_file(
    model: Any,
    data: Place,
    out: Place,
    *,
    threshold: float | None = None,
    positive: Any = None,
    interval: float | None = None,
    reasons: int | None = None,
    rejects: Place | None = None,
    force: bool = False,
    overwrite: bool = False,
    verbose: bool = False,
    **reading: Any,
) -> Summary:
    """Write the rows of a file, or of a folder of Parquet files, with a model's predictions.

    Delimited text and Parquet are streamed, so they need not fit in memory. The output has the
    input's columns, then `prediction`, a `probability_<label>` for each class, any interval and
    reasons, and `doubt`, which says how a row is unlike the training data. It appears only once it
    is complete.

    Parameters
    ----------
    model : estimator or path
        A fitted classifier or regressor of fastmine, or the file that one was saved in.
    data : path
        Any file that `read_table` reads, or a folder of Parquet files.
    out : path
        The suffix chooses the format: `.csv`, `.tsv`, either with `.gz`, or `.parquet`. A folder
        is scored into a folder of the same shape.
    threshold : float, default=None
        A row whose probability of `positive` is at least this gets that class, and any other row
        the likeliest of the rest, or the cheapest if the model has costs.
    positive : label, default=None
        The class that `threshold` and `reasons` are for. Of two classes, None takes the one that
        costs more to miss, or else a rare one, or else the second. Of more, a threshold needs one,
        and reasons are otherwise for each row's predicted class.
    interval : float, default=None
        A level such as 0.9, for the columns `prediction_low` and `prediction_high` from the
        model's `predict_interval`.
    reasons : int, default=None
        How many of each row's largest `contributions` to add. The first has the columns
        `reason_1`, `reason_1_value` and `reason_1_contribution`.
    rejects : path, default=None
        A CSV file for the rows that cannot be read. Without it, the first of them is an error.
    force : bool, default=False
        Whether to score a file that is grossly unlike the training data, with a warning.
    overwrite : bool, default=False
        Whether to replace earlier output. The input and the model are never replaced.
    verbose : bool, default=False
        Whether to show the progress through a folder.
    **reading : dict
        `separator`, `decimal`, `encoding`, `header` or `sheet`, as in `read_table`.

    Returns
    -------
    Summary
        The numbers of rows (`rows_in`, `rows_out`, `rejected` and `doubtful`), the names of
        the added `columns`, and what became of the threshold and the reasons.

    Raises
    ------
    DataError
        If the file lacks a column, has an unreadable row or is grossly unlike the training data,
        if an option does not suit the model, or if the output may not be written.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from sklearn.datasets import load_iris
    >>> from fastmine import SSVTreeClassifier
    >>> from fastmine.project.scoring import predict_file
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> tree = SSVTreeClassifier().fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     X.to_csv(Path(folder, "iris.csv"), index=False)
    ...     summary = predict_file(tree, Path(folder, "iris.csv"), Path(folder, "scored.csv"))
    >>> summary.rows_out, summary.doubtful
    (150, 0)
    >>> summary.columns
    ['prediction', 'probability_0', 'probability_1', 'probability_2', 'doubt']
    """
    source, out = Path(data).expanduser(), Path(out).expanduser()
    rejects = None if rejects is None else Path(rejects).expanduser()
    saved = [Path(model).expanduser()] if isinstance(model, str | PathLike) else []
    _check_places(source, saved, out, rejects, overwrite)
    model = load(saved[0]) if saved else model
    if not (hasattr(model, "predict") and hasattr(model, "schema_")):
        raise DataError(f"this {type(model).__name__} is no fitted classifier or regressor")

    request = check_request(model, threshold, positive, interval, reasons)
    scorer, guard = Scorer(model, reading, request), _Guard(DriftDetector(model), source, force)
    with ExitStack() as stack:
        aside = rejects and stack.enter_context(output.whole_or_nothing(rejects))
        draft = stack.enter_context(output.whole_or_nothing(out))
        if source.is_dir():
            counts, added = _score_folder(scorer, guard, source, draft, aside, verbose)
        else:
            part = Part(source, draft, aside, {})
            survey = partial(scorer.survey, part)
            counts, added = scorer.score(part, lambda counts: guard.watch(counts, survey))
        guard.conclude(counts)
    rows = counts.n_read, counts.n_scored, counts.n_rejected, counts.n_doubtful
    chosen, flagged = request.positive, None if threshold is None else counts.n_flagged
    label = None if chosen is None else spelling(model.classes_.tolist()[chosen])
    return Summary(*rows, added, label, flagged, request.scale)


class _Guard:
    """Refuses a grossly different file. Only all its rows can show that, since it may be sorted."""

    def __init__(self, detector: DriftDetector, source: Path, force: bool) -> None:
        self._detector, self._source, self._force = detector, source, force
        self._has_surveyed = False

    def watch(self, counts: Counts, survey: Callable[[list[str]], Counts]) -> None:
        """At the first suspicion, read ahead in the suspect columns before more is scored."""
        if self._force or self._has_surveyed:
            return
        if suspects := self._detector.differences(counts):
            self._has_surveyed = True
            whole = replace(survey(list(suspects)), relevance=counts.relevance)
            self._refuse(list(self._detector.differences(whole).values()))

    def conclude(self, counts: Counts) -> None:
        """Judge the whole input, once it has been scored."""
        found = [mostly_rejected(counts), *self._detector.differences(counts).values()]
        self._refuse(list(filter(None, found)))
        for name, n in self._detector.new_levels(counts).items():
            message = f"has a level that training never saw in {n:,} of {counts.n_scored:,} rows"
            warnings.warn(f"column {name!r} {message}", DataWarning, stacklevel=3)

    def _refuse(self, differences: list[str]) -> None:
        if not differences:
            return
        differences = list(dict.fromkeys(differences))  # a date and its cycles say the same
        message = f"{self._source} is unlike the training data: {listed(differences, 3, str)}"
        if not self._force:
            raise DataError(f"{message}. To score it anyway, give --force")
        warnings.warn(message, DataWarning, stacklevel=4)


def _score_folder(
    scorer: Scorer, guard: _Guard, source: Path, out: Path, rejects: Path | None, verbose: bool
) -> tuple[Counts, list[str]]:
    source, out, parts = source.absolute(), out.absolute(), []  # workers start in other folders
    for i, file in enumerate(datasets.files_of(source)):
        (out / file).parent.mkdir(parents=True, exist_ok=True)
        aside = rejects and out / f"_rejects{i}.csv"
        parts.append(Part(source / file, out / file, aside, datasets.keys_of(file)))
    empty = Counts.empty(scorer.model.schema_)

    # The size that is given is so large that, on one machine, the files take turns with all cores.
    with Workers(partial(_call, scorer), -1, 2**62, verbose) as workers:

        def survey(names: list[str]) -> Counts:
            return sum(workers.run([(Scorer.survey, p, names) for p in parts], "Checking"), empty)

        tasks = [(Scorer.score, part) for part in parts]
        ((first, added),) = workers.run(tasks[:1], "Scoring")
        guard.watch(first, survey)
        counts = sum((counts for counts, _ in workers.run(tasks[1:], "Scoring")), first)
    if rejects:
        join_rejects([part.rejects for part in parts if part.rejects], rejects)
    return counts, added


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
