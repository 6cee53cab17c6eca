"""The whole study of a table, kept in a folder."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from sklearn.base import clone

from fastmine.data.weights import encode_weights
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning, ForeignModelError
from fastmine.evaluation.study import Study
from fastmine.models import registry
from fastmine.models.committees.named import NamedCommittee
from fastmine.models.common.parameters import is_count
from fastmine.models.registry import COMMITTEE, Role
from fastmine.project import insights, provenance, report
from fastmine.project.findings import FEW_RULES, Findings
from fastmine.project.folder import FOLDS, MAP, REPORT, Folder, model_file, votes_file
from fastmine.project.insights.columns import histograms
from fastmine.project.jsonable import as_jsonable
from fastmine.project.leakage import warn_of_leakage
from fastmine.project.map import draw_map
from fastmine.project.plan import Plan, Settings
from fastmine.project.problem import Problem, as_sentence
from fastmine.project.records import as_record
from fastmine.project.trials import Trials, Tried
from fastmine.project.votes import Votes
from fastmine.store import contains_rows, load, save

_SHORT = "few_rules"
OnStep = Callable[["Project", str | None], None]


class Project(Findings):
    """A study of one table: every model's estimate, the final models and a report.

    `Project.mine` makes one, and `Project(folder)` opens it again.

    Parameters
    ----------
    folder : str or path
        The folder that `Project.mine` wrote.
    data : str, path or data frame, default=None
        The table. Only `add` needs it, and only if it was a frame or its file has moved.

    Attributes
    ----------
    results : dict
        The content of results.json.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import fastmine as fm
    >>> project = fm.Project.mine(load_iris(as_frame=True).frame, folds=3)
    >>> project.beats_constant, project.constant
    (True, 'majority')
    >>> project.model("ssv").classes_.tolist()
    [0, 1, 2]
    """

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
        sample_weight: Any = None,
        reading: Mapping[str, Any] | None = None,
        force: bool = False,
        verbose: bool = False,
        on_step: OnStep | None = None,
        **settings: Any,
    ) -> "Project":
        """Evaluate and train every model on a file or a data frame, and write the folder `out`.

        An unfinished project of the same data and settings goes on where it stopped.

        Parameters
        ----------
        data : str, path or data frame
            The table, with its target.
        out : str or path, default=None
            The project's folder. By default nothing is written.
        costs : dict, default=None
            The cost of each mistake, as `{(true, predicted): cost}`.
        sample_weight : str or array-like of shape (n_rows,), default=None
            As in `evaluate`.
        reading : dict, default=None
            Keywords for `read_table`.
        force : bool, default=False
            Whether to replace another project in `out`, once the new one is finished.
        verbose : bool, default=False
            Whether to show progress bars.
        on_step : callable, default=None
            Gets the project and None at the start, and then each model's name when that is done.
        **settings
            `target`, `task`, `positive`, `group`, `keep`, `missing`, `folds`, `seed`, `scoring`
            and `max_rules`, as on the command line. `folds` may also be any `cv` of `evaluate`.
            `time` is a column's name, None to find out whether a date orders the rows, or False.

        Returns
        -------
        Project
            The finished study.
        """
        if isinstance(sample_weight, str):
            settings["weight"], sample_weight = sample_weight, None
        cv, reading = settings.pop("folds", Settings.folds), reading or {}
        is_given = cv is not None and not is_count(cv)
        if is_given and settings.get("time") is None:
            settings["time"] = False  # folds that the user gives are not second-guessed
        given, frame = Settings.of(costs, **settings), provenance.as_frame(data, reading)
        problem = provenance.pose_with(
            given, frame, reading, sample_weight=sample_weight, finds_group=not is_given
        )
        models = given.models(problem.task)
        # These refuse bad costs, scorings and folds before anything is written.
        study = Study.of([models["linear"]], problem.data, costs, given.scoring)
        plan = Plan.make(problem, study, cv, given.seed)
        given = replace(given, folds=plan.checksum if is_given else cv and int(cv))
        results = provenance.first_results(data, reading, frame, problem, given)
        results |= {"plan": plan.record, "ranked_by": given.ranked_by(problem.task)}
        results["positive"] = given.interest(problem)

        home = folder = None if out is None else Folder(out)
        with _locked(home):
            if home:
                folder, results = _start_or_resume(home, results, list(models), force)
                if (folder.path / FOLDS).exists():  # the models that are done have these folds
                    plan = Plan.restore(folder.read_arrays(FOLDS), results["plan"])
                else:
                    arrays = plan.arrays
                    if sample_weight is not None:
                        arrays["weights"] = encode_weights(sample_weight, len(frame))
                    folder.write_arrays(FOLDS, **arrays)
            self = cls.__new__(cls)
            self._hold(folder, results, data)
            self.problem, self._trials = (
                problem,
                Trials(problem, plan, given, self._ranked_by, verbose),
            )
            self._run(models, on_step or (lambda *_: None))
            if home and folder and folder is not home:
                home.adopt(folder)
                self._folder = home
        return self

    def add(self, name: str, model: Any) -> "Project":
        """Evaluate any estimator on the same folds, train it, and bring the report up to date.

        Models that others have added to the folder since it was opened are taken in first.

        Parameters
        ----------
        name : str
            A name that the project does not have yet.
        model : estimator
            Any that follows scikit-learn's conventions. Only fastmine's own are saved.

        Returns
        -------
        Project
            This project.
        """
        with _locked(self._folder):
            self.results = self._current_results()
            vars(self).pop("comparison", None)
            usual = self._settings.models(self.results["task"])
            known = [*self.results["models"], *usual]
            rivals = [each for each in known if each != name or each not in self.failures]
            if model_file(name) in map(model_file, rivals):
                raise ValueError(f"the project has a model called {name!r} already")
            if self._folder and (path := self._folder.path / model_file(name)).exists():
                raise DataError(f"{path} exists: choose another name")
            self._record(name, self._trials.run(name, model))
            self._finish()
        return self

    def model(self, name: str | None = None) -> Any:
        """Get a final model.

        Parameters
        ----------
        name : str, default=None
            The model's name. By default it is the best.

        Returns
        -------
        estimator
            The fitted model.
        """
        name = self.best if name is None else name
        if name not in self._models:
            if not self._folder or not self.results["models"].get(name, {}).get("file"):
                saved = [each for each, own in self.results["models"].items() if own.get("file")]
                known = listed(saved or list(self._models), 20)
                raise ValueError(f"no model {name!r} is saved: the project has {known}")
            self._current_results()  # or the file might be another study's
            self._models[name] = load(self._folder.path / model_file(name))
        return self._models[name]

    @cached_property
    def problem(self) -> Problem:
        """The table as the study reads it, with its target, groups, times and weights."""
        assert self._folder
        stored = (self._folder.path / FOLDS).exists() and self._folder.read_arrays(FOLDS)
        return provenance.pose_again(self.results, self._data, (stored or {}).get("weights"))

    @cached_property
    def _trials(self) -> Trials:
        assert self._folder
        arrays = self._folder.read_arrays(FOLDS)
        if arrays["sampled"].shape != (len(self.problem.table),):
            raise DataError(f"{self._folder.path / FOLDS} is not this project's")
        plan = Plan.restore(arrays, self.results["plan"])
        return Trials(self.problem, plan, self._settings, self._ranked_by)

    def _current_results(self) -> dict[str, Any]:
        """What the folder holds now, which must still be this study."""
        if not self._folder:
            return self.results
        results = self._folder.read_results()
        if not results or provenance.identity(results) != provenance.identity(self.results):
            raise DataError(
                f"the project in {self._folder.path} has been replaced or removed since it was "
                "opened: open it again"
            )
        return results

    def _hold(self, folder: Folder | None, results: dict[str, Any], data: Any) -> None:
        self._folder, self.results, self._data = folder, results, data
        self._settings = Settings(**results["settings"])
        self._models: dict[str, Any] = {}
        self._votes: dict[str, Votes] = {}

    def _run(self, models: dict[str, Any], on_step: OnStep) -> None:
        on_step(self, None)
        for name, model in models.items():
            if name not in self.comparison.evaluations:
                try:
                    is_joint = isinstance(model, NamedCommittee)  # of members that have been tried
                    tried = self._join(model, models) if is_joint else self._trials.run(name, model)
                    self._record(name, tried)
                except OSError:  # a full disk would fail the others too
                    raise
                except Exception as error:
                    message = f"{type(error).__name__}: {error}"
                    warnings.warn(f"{name} failed with {message}", DataWarning, stacklevel=3)
                    self._enter(name, {"error": message})
                    continue
            on_step(self, name)
        if not (evaluations := self.comparison.evaluations):
            first = next(iter(self.failures.values()))
            raise DataError(f"every model failed, the first with {first}")
        self._shorten_rules(models)
        evaluations = self.comparison.evaluations
        if self._folder and not self.failures:
            for name in registry.names(Role.MEMBER):
                (self._folder.path / votes_file(name)).unlink(missing_ok=True)
        notes = [*self.results["notes"], warn_of_leakage(self.problem)]
        # The committee would cost as much as all its members.
        single = next(
            name for name in self.comparison.ranking if name in models.keys() - {COMMITTEE}
        )
        if warning := self._trials.check_unordered_dates(models[single], evaluations[single]):
            notes.append(as_sentence(warning))
        self.results["notes"] = list(dict.fromkeys(filter(None, notes)))
        self._finish()

    def _shorten_rules(self, models: dict[str, Any]) -> None:
        """If the best rules are too many for the report, try the tree with few."""
        records = self.results["models"]
        n_rules = records.get(self.best_rules, {}).get("rules", {}).get("count", 0)
        if n_rules > FEW_RULES and _SHORT not in records and "ssv" not in self.failures:
            model = clone(models["ssv"]).set_params(max_rules=FEW_RULES)
            with self._dispensable("a tree of few rules"):
                self._record(_SHORT, self._trials.run(_SHORT, model))

    @contextmanager
    def _dispensable(self, part: str) -> Iterator[None]:
        """For a part whose failure must not cost the models and the rest of the report."""
        try:
            yield
        except OSError:
            raise
        except Exception as error:
            note = f"The study lacks {part}, which failed with {type(error).__name__}: {error}"
            warnings.warn(note, DataWarning, stacklevel=3)
            self.results["notes"] = list(dict.fromkeys([*self.results["notes"], note]))

    def _find_drivers(self) -> None:
        """By the best of the usual single models, since a committee is slow to fit again."""
        records, interest = self.results["models"], self.results["positive"]
        usual = self._settings.models(self.results["task"])
        ranking = [name for name in self.comparison.ranking if name in usual]
        name = next((name for name in ranking if name not in (COMMITTEE, self.constant)), None)
        if name and name != (self.drivers or {}).get("model") and self._shows_signal:
            measure = partial(self._trials.importances, usual[name])
            additive = (
                self.model("additive") if "evaluation" in records.get("additive", ()) else None
            )
            drivers = insights.drivers(self.problem, measure, additive, interest)
            self.results["drivers"] = drivers | {"model": name}

    def _join(self, committee: NamedCommittee, models: dict[str, Any]) -> Tried:
        names = [name for name in committee.named_members() if name in self.comparison.evaluations]
        if not names:
            raise DataError("none of its members is left")
        votes = [self._votes_of(name, models[name]) for name in names]
        return self._trials.join(committee, {name: self.model(name) for name in names}, votes)

    def _votes_of(self, name: str, model: Any) -> Votes:
        """From this run, from an interrupted one, or anew if a finished study gains a member."""
        if name in self._votes:
            return self._votes.pop(name)
        if self._folder and (self._folder.path / votes_file(name)).exists():
            return Votes.restore(self._folder.read_arrays(votes_file(name)))
        votes = self._trials.run(name, model).votes
        assert votes
        return votes

    def _record(self, name: str, tried: Tried) -> None:
        evaluation, final, held_out, votes = tried
        record: dict[str, Any] = {"type": type(final).__name__, "file": None}
        record["evaluation"] = as_record(evaluation, marks_mistakes=True)
        if votes:
            self._votes[name] = votes
            self.results["models"].pop(COMMITTEE, None)  # it was made without this member
            if self._folder:
                self._folder.write_arrays(votes_file(name), **votes._asdict())
        if self._folder:
            record |= report.model_record(final, evaluation)
            # Another library's model cannot be saved. The report says which files contain rows.
            with (
                suppress(ForeignModelError),
                warnings.catch_warnings(action="ignore", category=DataWarning),
            ):
                save(final, self._folder.path / model_file(name))
                record |= {"file": model_file(name), "contains_rows": contains_rows(final)}
        self._models[name], self.results["models"][name] = final, record
        vars(self).pop("comparison", None)
        if name == self.best:  # its answers for single rows are not kept
            interest, by = self.results.get("positive"), self.comparison.by
            with self._dispensable(f"the checks of {name}"):
                record["checks"] = insights.checks(self.problem, held_out, interest, by)
        self._enter(name, record)

    def _enter(self, name: str, record: dict[str, Any]) -> None:
        self.results["models"][name] = record
        vars(self).pop("comparison", None)  # the cached one lacks this model
        if self._folder:
            self._folder.write_results(self.results)

    def _finish(self) -> None:
        self.results |= {"best": self.best, "beats_baseline": self.beats_constant}
        if "positive" in self.results:  # which the first format lacks
            with self._dispensable("the importance of the columns"):
                self._find_drivers()
        if not self._folder:
            return
        if "positive" in self.results and "histograms" not in self.results:
            with self._dispensable("the histograms"):
                found = histograms(self.problem, self.results["positive"])
                self.results["histograms"] = as_jsonable(found)
        picture = self._folder.path / MAP
        if not picture.exists() or "map" not in self.results:
            weights = insights.map_weights(self.drivers) if self.drivers else {}
            png, self.results["map"] = draw_map(
                self.problem, self._settings.seed, self._trials.verbose, weights
            )
            self._folder.write(MAP, png)
        self._folder.write(REPORT, report.render(self, picture.read_bytes()).encode())
        self._folder.write_results(self.results)


def _locked(folder: Folder | None) -> AbstractContextManager[None]:
    return folder.locked() if folder else nullcontext()


def _start_or_resume(
    home: Folder, results: dict[str, Any], names: list[str], force: bool
) -> tuple[Folder, dict[str, Any]]:
    """The folder to work in, and the results to go on from."""

    def same_study_in(folder: Folder) -> dict[str, Any] | None:
        old = folder.read_results()
        return old if old and provenance.identity(old) == provenance.identity(results) else None

    if not force and (old := same_study_in(home)):
        return home, old
    folder = home.claim(names, results["data"]["path"], force)
    if old := same_study_in(folder):
        return folder, old
    folder.clear()
    folder.write_results(results)
    return folder, results
