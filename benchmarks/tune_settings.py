"""Choose the constants of FSM or IncNet again, and show how much each of them matters.

python -m benchmarks.tune_settings fsm --generations 30

An evolution strategy starts from today's settings, or from those in a JSON file, and lowers a cost
made of held-out loss, model size and time. This is a way to choose the settings again. It is not
the run that produced today's values, whose script was not kept. It prints, and edits nothing.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from rich.console import Console
from rich.markdown import Markdown
from scipy.special import expit, logit
from sklearn import datasets as generate
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, r2_score

import fastmine as fm
from benchmarks import datasets
from benchmarks.figures.tables import markdown
from fastmine.models.fsm import settings as fsm_settings

MAX_ROWS = 4000  # of a problem, of which a third are held out
LOSS_FLOOR = 0.02  # Added to each loss, so that nearly solved problems do not rule the mean.
SHARES = {"core", "inheritance", "reach"}  # These lie between 0 and 1, so their odds are scaled.

CLASSIFICATION = {name: partial(datasets.load, name) for name in datasets.NAMES} | {
    "moons": partial(generate.make_moons, 900, noise=0.25, random_state=1),
    "circles": partial(generate.make_circles, 900, noise=0.12, factor=0.6, random_state=1),
    "shells": partial(
        generate.make_gaussian_quantiles, n_samples=1500, n_features=6, random_state=1
    ),
    "hastie": partial(generate.make_hastie_10_2, 3000, random_state=1),
    "clusters": partial(
        generate.make_classification, 3000, 30, n_informative=8, n_classes=4, random_state=1
    ),
    "wide": partial(generate.make_classification, 450, 200, n_informative=6, random_state=1),
}
REGRESSION = {
    "diabetes": partial(generate.load_diabetes, return_X_y=True),
    "friedman1": partial(generate.make_friedman1, 3000, noise=1, random_state=1),
    "friedman1-small": partial(generate.make_friedman1, 300, noise=1, random_state=2),
    "friedman2": partial(generate.make_friedman2, 900, noise=125, random_state=1),
    "friedman3": partial(generate.make_friedman3, 900, noise=0.1, random_state=1),
    "linear": partial(generate.make_regression, 900, 40, noise=50, random_state=1),
    "sparse": partial(generate.make_sparse_uncorrelated, 450, random_state=1),
}


class Subject(NamedTuple):
    """An estimator, the attribute from which it reads its settings, and the problems to try."""

    estimator: Callable
    owner: object
    attribute: str
    size: Callable
    problems: dict[str, Callable]

    @property
    def settings(self):
        return getattr(self.owner, self.attribute)


def _fsm(**parameters):
    estimator = partial(fm.FSMClassifier, **parameters)
    return Subject(estimator, fsm_settings, "DEFAULTS", lambda fsm: fsm.n_nodes_, CLASSIFICATION)


def _incnet(estimator, problems):
    return Subject(estimator, estimator, "_settings", lambda net: np.mean(net.n_units_), problems)


SUBJECTS = {
    "fsm": _fsm(),
    "fsm-rotated": _fsm(rotation=True),
    "incnet": _incnet(fm.IncNetClassifier, CLASSIFICATION),
    "incnet-regressor": _incnet(fm.IncNetRegressor, REGRESSION),
}


def measure(subject, problems, settings, seed):
    """The logarithms of held-out loss, size and CPU time, as means over the problems.

    The loss is the log loss for classes and 1 - R² for numbers. The seed draws the rows and seeds
    the model, so that settings are compared on equal terms.
    """
    figures = []
    for X, y in problems:
        rows = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
        test, train = np.split(rows, [len(rows) // 3])
        model, start = subject.estimator(random_state=seed, n_threads=1), time.process_time()
        with patch.object(subject.owner, subject.attribute, settings):
            model.fit(X.take(train, axis=0), y[train])
        seconds = time.process_time() - start
        if is_classifier(model):
            test = test[np.isin(y[test], model.classes_)]
            loss = log_loss(
                y[test], model.predict_proba(X.take(test, axis=0)), labels=model.classes_
            )
        else:
            loss = 1 - r2_score(y[test], model.predict(X.take(test, axis=0)))
        figures.append([loss + LOSS_FLOOR, max(subject.size(model), 1), seconds + 1e-6])
    return np.log(figures).mean(axis=0)


def scaled(settings, factors):
    """The settings with each value, or its odds if it is a share, multiplied by its factor."""
    return settings._make(
        float(expit(logit(value) + np.log(factor)) if name in SHARES else value * factor)
        for name, value, factor in zip(settings._fields, settings, factors, strict=True)
    )


def evolve(cost, start, n_generations, n_offspring=16, step=0.3):
    """Yield the mean of each generation of a (μ/μ, λ) evolution strategy with mirrored samples.

    `cost(settings, generation)` is minimised. Steps are normal in the logarithms of the settings,
    and shrink to a third in the course of the run. The better half of the offspring are averaged,
    with weights that fall with their rank.
    """
    rng, mean, n_parents = np.random.default_rng(0), start, n_offspring // 2
    weights = np.log(n_parents + 0.5) - np.log(np.arange(1, n_parents + 1))
    for generation in range(n_generations):
        steps = rng.normal(0, step / 3 ** (generation / n_generations), (n_parents, len(start)))
        steps = np.vstack([steps, -steps])
        costs = [cost(scaled(mean, np.exp(each)), generation) for each in steps]
        best = steps[np.argsort(costs)[:n_parents]]
        mean = scaled(mean, np.exp(np.average(best, axis=0, weights=weights)))
        yield mean


def change(figures, baseline):
    """The mean change over the seeds in percent, with its standard error."""
    differences = 100 * (np.exp(figures - baseline) - 1)
    return f"{differences.mean():+.1f}% ± {differences.std(ddof=1) / len(differences) ** 0.5:.1f}"


def sensitivity(losses, settings):
    """A table of how `losses(settings)`, the log of the loss by seed, follows each setting."""
    baseline, lines = losses(settings), []
    for name, value in settings._asdict().items():
        lines.append({"Setting": name, "Value": f"{value:.3g}"})
        for title, factor in {"Loss if halved": 0.5, "Loss if doubled": 2}.items():
            factors = [factor if each == name else 1 for each in settings._fields]
            lines[-1][title] = change(losses(scaled(settings, factors)), baseline)
    return lines


def _parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("model", choices=SUBJECTS)
    add("--generations", type=int, default=30, help="0 gives only the halving and doubling")
    add("--start", type=Path, help="a JSON file of settings that replace today's")
    add("--problems", nargs="+", help="the names of some problems; all by default")
    add("--seeds", type=int, default=5, help="the number of fresh splits that judge the result")
    add("--size-weight", type=float, default=0.05, help="of log size, beside log loss")
    add("--time-weight", type=float, default=0.05, help="of log time; 0 makes a run repeatable")
    options = parser.parse_args(arguments)
    known = SUBJECTS[options.model].problems
    if not set(options.problems or ()) <= known.keys():
        parser.error(f"the problems are {', '.join(known)}")
    if options.seeds < 2:
        parser.error("a standard error needs at least two seeds")
    return options


def main(arguments=None):
    options, console = _parse(arguments), Console()
    subject = SUBJECTS[options.model]
    problems = [subject.problems[name]() for name in options.problems or subject.problems]
    given = json.loads(options.start.read_text()) if options.start else {}
    start = chosen = subject.settings._replace(**given)
    weights = np.array([1, options.size_weight, options.time_weight])

    def cost(settings, generation):
        return weights @ measure(subject, problems, settings, options.seeds + generation)

    def judge(settings):
        """The figures by seed, on splits that the search does not use."""
        return np.array([measure(subject, problems, settings, s) for s in range(options.seeds)])

    for generation, chosen in enumerate(evolve(cost, start, options.generations), 1):
        values = {name: float(f"{value:.3g}") for name, value in chosen._asdict().items()}
        print(f"Generation {generation}: {json.dumps(values)}", flush=True)
    if options.generations:
        changes = map(change, judge(chosen).T, judge(start).T)
        print("Against the start: loss {}, size {}, time {}".format(*changes))
    console.print(Markdown(markdown(sensitivity(lambda each: judge(each)[:, 0], chosen))))


if __name__ == "__main__":
    main()
