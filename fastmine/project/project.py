"""The whole study of a table, kept in a folder."""

import hashlib
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from fastmine.data.description import describe
from fastmine.data.labels import Labels
from fastmine.data.reading import read_table
from fastmine.data.schema import Kind, listed
from fastmine.errors import DataError, DataWarning
from fastmine.evaluation.estimate import summarise
from fastmine.evaluation.result import Evaluation
from fastmine.evaluation.study import Study, Trial
from fastmine.models.committees import Committee
from fastmine.models.foreign import needs_own_table, takes_encoded
from fastmine.models.mds import MDS
from fastmine.project import report
from fastmine.project.findings import Findings
from fastmine.project.folder import FOLDS, FORMAT, MAP, REPORT, Folder, model_file, votes_file
from fastmine.project.plan import COMMITTEE, MEMBERS, Plan, Settings
from fastmine.project.portraits import MAX_RULES, portrait
from fastmine.project.problem import Problem, point_out_giveaways, pose
from fastmine.project.records import as_record, plain
from fastmine.project.votes import Votes, joint_outcomes
from fastmine.store import contains_rows, load, save

_MAPPED_ROWS = 5000


class Project(Findings):
    """`Project.mine` makes one, and `Project(folder)` opens it again.

    `results` is the content of results.json. `data` is needed only by `add`, and only if the table
    was a frame or its file has moved.
    """

    _problem: Problem | None
    _plan: Plan | None

    def __init__(self, folder: Any, data: Any = None) -> None:
        own = Folder(folder)
        if (results := own.read_results()) is None:
            raise DataError(f"{os.fspath(folder)} holds no project: make one with Project.mine")
        self._hold(own, results, data)

    @classmethod
    def mine(
        cls,
        data: Any,
        out: Any = None,
        *,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        reading: Mapping[str, Any] | None = None,
        force: bool = False,
        verbose: bool = False,
        on_step: Callable[["Project", str | None], None] | None = None,
        **settings: Any,
    ) -> "Project":
        """Evaluate and train every model on a file or a pandas frame, and write the folder `out`.

        `settings` are `target`, `task`, `group`, `keep`, `folds`, `seed`, `scoring` and
        `max_rules`, as on the command line, and `reading` goes to `read_table`. An unfinished
        project of the same data and settings goes on where it stopped; only `force` replaces any
        other. `on_step` is called at the start, and with each model's name when that is done.
        """
        triples = None if costs is None else tuple((*pair, cost) for pair, cost in costs.items())
        given, reading = Settings(costs=triples, **settings), dict(reading or {})
        frame = _frame(data, reading)
        problem = pose(frame, given.target, given.task, given.group, given.keep)
        results = _first_results(data, reading, frame, problem, given)
        models = given.models(problem.task == "regression")
        # This refuses bad costs and scorings before anything is written.
        study = Study.of([models["linear"]], problem.table, problem.y, costs, given.scoring)
        folder = None if out is None else Folder(out)
        old = folder.read_results() if folder else None
        resumes = old and not force and _identity(old) == _identity(results)

        self = cls.__new__(cls)
        self._hold(folder, old if old and resumes else results, data)
        self._problem, self._verbose = problem, verbose
        if not resumes:
            self._plan = plan = Plan.make(problem, study, given)
            results["plan"] = {
                "folds": plan.description,
                "n_distinct": plan.n_distinct,
                "note": plan.note,
            }
            if folder:
                folder.claim(list(models), results["data"]["path"], force)
                self._write()
        if folder and not (folder.path / FOLDS).exists():
            self._plan = self._plan or Plan.make(problem, study, given)
            folder.write_arrays(
                FOLDS, fold_of_row=self._plan.fold_of_row, sampled=self._plan.sampled
            )
        self._run(models, on_step or (lambda *_: None))
        return self

    def add(self, name: str, model: Any) -> "Project":
        """Evaluate any estimator on the same folds, train it, and bring the report up to date."""
        known = [
            *self.results["models"],
            *self._settings.models(self.results["task"] == "regression"),
        ]
        rivals = [each for each in known if each != name or each not in self.failures]
        if model_file(name) in map(model_file, rivals):
            raise ValueError(f"the project has a model called {name!r} already")
        if self._folder and (self._folder.path / model_file(name)).exists():
            raise DataError(f"{self._folder.path / model_file(name)} exists: choose another name")
        self._try(name, model)
        self._finish()
        return self

    def model(self, name: str | None = None) -> Any:
        """A final model: by default the best."""
        name = self.best if name is None else name
        if name not in self._models:
            if not self._folder or not self.results["models"].get(name, {}).get("file"):
                saved = [each for each, own in self.results["models"].items() if own.get("file")]
                raise ValueError(f"no model {name!r} is saved: the project has {listed(saved, 20)}")
            self._models[name] = load(self._folder.path / model_file(name))
        return self._models[name]

    @property
    def problem(self) -> Problem:
        if self._problem is None:
            known, settings = self.results["data"], self._settings
            data = known["path"] if self._data is None else self._data
            if data is None or (self._data is None and not Path(data).exists()):
                raise DataError(
                    "the project's table is not at hand: open it as Project(folder, data)"
                )
            frame = _frame(data, known["reading"])
            problem = pose(
                frame, self.results["target"], self.results["task"], settings.group, settings.keep
            )
            if problem.checksum != known["checksum"]:
                raise DataError(
                    "the table has changed since the project was made, so its folds do not fit"
                )
            self._problem = problem
        return self._problem

    def __str__(self) -> str:
        return f"{self.comparison}\n{self.verdict}"

    __repr__ = __str__

    def _hold(self, folder: Folder | None, results: dict[str, Any], data: Any) -> None:
        self._folder, self.results, self._data, self._verbose = folder, results, data, False
        self._settings = Settings(**results["settings"])
        self._problem = self._plan = None
        self._models: dict[str, Any] = {}
        self._votes: dict[str, Votes] = {}

    def _run(
        self, models: dict[str, Any], on_step: Callable[["Project", str | None], None]
    ) -> None:
        on_step(self, None)
        for name, model in models.items():
            if "evaluation" not in self.results["models"].get(name, {}):
                try:
                    self._join() if name == COMMITTEE else self._try(name, model)
                except OSError:  # a full disk would fail the others too
                    raise
                except Exception as error:
                    message = f"{type(error).__name__}: {error}"
                    warnings.warn(f"{name} failed with {message}", DataWarning, stacklevel=3)
                    self.results["models"][name] = {"error": message}
                    self._write()
                    continue
            on_step(self, name)
        if not (evaluations := self.comparison.evaluations):
            raise DataError(
                f"every model failed, the first with {next(iter(self.failures.values()))}"
            )
        if self._folder and not self.failures:
            for name in MEMBERS:
                (self._folder.path / votes_file(name)).unlink(missing_ok=True)
        note = point_out_giveaways(self.problem, list(evaluations.values()))
        self.results["notes"] = list(dict.fromkeys(filter(None, [*self.results["notes"], note])))
        self._finish()

    def _folds(self) -> Plan:
        if self._plan is None:
            assert self._folder
            arrays, own = self._folder.read_arrays(FOLDS), self.results["plan"]
            if any(each.shape != (len(self.problem.table),) for each in arrays.values()):
                raise DataError(f"{self._folder.path / FOLDS} is not this project's")
            self._plan = Plan(
                arrays["fold_of_row"], arrays["sampled"], own["folds"], own["n_distinct"]
            )
        return self._plan

    def _study(self, model: Any) -> Study:
        problem, settings = self.problem, self._settings
        X = problem.table if takes_encoded(model) and not needs_own_table(model) else problem.frame
        return Study.of([model], X, problem.y, settings.cost_mapping, settings.scoring)

    def _try(self, name: str, model: Any) -> None:
        study, plan = self._study(model), self._folds()
        splitting = plan.splitting
        trials = [Trial(model, fold, weighs=not i) for i, fold in enumerate(splitting.folds)]
        with study.workers(-1, self._verbose) as workers:
            outcomes = workers.run(trials, name)
        if name in MEMBERS and study.labels:
            self._votes[name] = Votes.of(outcomes)
            if self._folder:
                self._folder.write_arrays(votes_file(name), **self._votes[name]._asdict())
            self.results["models"].pop(COMMITTEE, None)  # it was made without this member
        final = study.fit(model, plan.final_rows(name))[0]
        self._record(name, summarise(study, splitting, outcomes), final)

    def _join(self) -> None:
        """The committee, from its members' folds and final models."""
        names = [name for name in MEMBERS if name in self.comparison.evaluations]
        if len(names) < 2:
            raise DataError("too few of its members are left")
        for name in names:
            if name not in self._votes and self._folder:
                self._votes[name] = Votes(**self._folder.read_arrays(votes_file(name)))
        costs, problem = self._settings.cost_mapping, self.problem
        voting = "majority" if costs is None else "soft"
        members = {name: self.model(name) for name in names}
        committee = Committee.of_fitted(
            members, problem.table, problem.y, voting=voting, costs=costs
        )
        study, votes = self._study(committee), [self._votes[name] for name in names]
        splitting = self._folds().splitting
        outcomes = joint_outcomes(study, splitting, votes, voting)
        self._record(COMMITTEE, summarise(study, splitting, outcomes), committee)
        self._votes.clear()

    def _record(self, name: str, evaluation: Evaluation, final: Any) -> None:
        record: dict[str, Any] = {
            "type": type(final).__name__,
            "evaluation": as_record(evaluation),
            "file": None,
        }
        if self._folder:
            record["portrait"] = portrait(final)
            if evaluation.partitions:
                record["rules"] = report.rule_records(final.rules_, evaluation, MAX_RULES)
            # Another library's model cannot be saved. The report says which files contain rows.
            with (
                suppress(DataError),
                warnings.catch_warnings(action="ignore", category=DataWarning),
            ):
                save(final, self._folder.path / model_file(name))
                record |= {"file": model_file(name), "contains_rows": contains_rows(final)}
        self._models[name], self.results["models"][name] = final, record
        self._write()

    def _write(self) -> None:
        if self._folder:
            self._folder.write_results(self.results)

    def _finish(self) -> None:
        self.results |= {"best": self.best, "beats_baseline": self.beats_constant}
        if not self._folder:
            return
        picture = self._folder.path / MAP
        if not picture.exists():
            self._folder.write(MAP, self._draw_map())
        self._folder.write(REPORT, report.render(self, picture.read_bytes()).encode())
        self._write()

    def _draw_map(self) -> bytes:
        problem, seed = self.problem, self._settings.seed
        rows = np.flatnonzero(problem.sample(_MAPPED_ROWS, seed))
        y = (
            problem.y.classes[problem.y.codes[rows]]
            if isinstance(problem.y, Labels)
            else problem.y[rows]
        )
        model = MDS(random_state=seed, verbose=self._verbose).fit(problem.table.take(rows))
        self.results["map"] = plain(
            {"rows": len(rows), "stress": model.stress_, "outliers": rows[model.outliers_][:10]}
        )
        return report.map_picture(model, y, rows)


def _frame(data: Any, reading: Mapping[str, Any]) -> Any:
    if isinstance(data, str | os.PathLike):
        return read_table(data, **reading)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise TypeError(f"a project needs a file's path or a data frame; got {type(data).__name__}")
    return frame.rename(columns=str)


def _identity(results: dict[str, Any]) -> Any:
    own = results["settings"] | {"target": results["target"], "task": results["task"]}
    return results["data"]["checksum"], own


def _first_results(
    data: Any, reading: dict[str, Any], frame: Any, problem: Problem, settings: Settings
) -> dict[str, Any]:
    path = Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else None
    sha256 = None
    if path and path.is_file():
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    schema = problem.table.schema
    used = {
        name
        for name, kind in zip(schema.names, schema.kinds, strict=True)
        if kind is not Kind.IGNORED
    }
    reserved = (problem.target, getattr(problem.groups, "name", None))
    unused = [name for name in frame.columns if name not in used and name not in reserved]
    return plain(
        {
            "fastmine_project": FORMAT,
            "versions": {"python": platform.python_version()}
            | {name: version(name) for name in ("fastmine", "numpy", "scikit-learn")},
            "data": {
                "name": path and path.name,
                "path": path,
                "sha256": sha256,
                "checksum": problem.checksum,
                "reading": reading,
                "layout": frame.attrs.get("layout", {}),
            },
            "target": problem.target,
            "task": problem.task,
            "settings": asdict(settings),
            "description": describe(problem.table, problem.y, task=problem.task).to_dict(),
            "notes": [f"Set aside as row counters, identifiers or empty: {listed(unused, 20)}."]
            * bool(unused),
            "models": {},
        }
    )
