"""Cross-validated accuracy of any model, on the folds of the peers' stored results."""

import time
from statistics import fmean, geometric_mean
from typing import NamedTuple

import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import datasets
from benchmarks.harness.contender import Contender
from benchmarks.harness.tables import by_case, duration, ratio
from benchmarks.harness.timing import wait_until_idle


class Score(NamedTuple):
    percent: float
    size: float | None = None  # leaves or rules


def cross_validate(model, name, size=None, relabel=None):
    """The mean accuracy over the folds of a set, and the mean of `size(fitted model)`.

    `relabel` alters each fold's training labels. Scores are always against the true ones.
    """
    X, y = datasets.load(name)
    accuracies, sizes = [], []
    for train, test in datasets.folds(y):
        fitted = clone(model).fit(X.iloc[train], relabel(y[train]) if relabel else y[train])
        accuracies.append(accuracy_score(y[test], fitted.predict(X.iloc[test])))
        if size:
            sizes.append(size(fitted))
    return Score(100 * fmean(accuracies), fmean(sizes) if size else None)


class Trial(NamedTuple):
    percent: float
    log_loss: float
    seconds: float  # of a fit
    size: float | None


def time_folds(model, name, size=None):
    """Means over the folds of a set, for a model with probabilities."""
    X, y = datasets.load(name)
    trials = []
    wait_until_idle()
    for train, test in datasets.folds(y):
        rows, fresh, start = X.iloc[train], clone(model), time.perf_counter()
        fitted = fresh.fit(rows, y[train])
        seconds = time.perf_counter() - start
        loss = log_loss(y[test], fitted.predict_proba(X.iloc[test]), labels=fitted.classes_)
        percent = 100 * accuracy_score(y[test], fitted.predict(X.iloc[test]))
        trials.append((percent, loss, seconds, size(fitted) if size else 0))
    *means, mean_size = map(fmean, zip(*trials, strict=True))
    return Trial(*means, mean_size or None)


def prepared(model):
    """A scikit-learn model behind the imputation, scaling and one-hot symbols of peers.tsv."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    symbols = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=symbols
    )
    return make_pipeline(columns, model)


MLP = Contender("MLP", lambda: prepared(MLPClassifier(random_state=0)), "scikit-learn")


def timed_layout(results):
    """Trials by set, their means, and the first contender's speed over the last one's."""
    rows = {
        name: {model: result.value for model, result in row.items()}
        for name, row in by_case(results).items()
    }
    means = {}
    for model in dict.fromkeys(model for row in rows.values() for model in row):
        if all(model in row for row in rows.values()):
            percents, losses, times, sizes = zip(
                *(row[model] for row in rows.values()), strict=True
            )
            size = None if None in sizes else geometric_mean(sizes)
            means[model] = Trial(fmean(percents), fmean(losses), geometric_mean(times), size)
    table = []
    for name, row in (rows | {"mean": means}).items():
        times = [trial.seconds for trial in row.values()]
        table.append({"set": name} | {model: _trial_cell(trial) for model, trial in row.items()})
        if len(times) > 1:
            table[-1]["speed"] = ratio(times[-1], times[0])
    return [table]


def _trial_cell(trial):
    score = score_cell(Score(trial.percent, trial.size))
    return f"{score}\nloss {trial.log_loss:.3f}\n{duration(trial.seconds)}"


def against(*peers):
    """A layout for recorded scores beside those of `peers` in peers.tsv, with their means."""

    def layout(results):
        rows = {
            name: {model: result.value for model, result in row.items()}
            | {peer: _stored_score(name, peer) for peer in peers}
            for name, row in by_case(results).items()
        }
        models = dict.fromkeys(model for row in rows.values() for model in row)
        rows["mean"] = {
            model: _mean([row[model] for row in rows.values()])
            for model in models
            if all(model in row for row in rows.values())
        }
        return [
            [
                {"set": name} | {model: score_cell(score) for model, score in row.items()}
                for name, row in rows.items()
            ]
        ]

    return layout


def _stored_score(name, peer):
    stored = pd.read_csv(datasets.DIRECTORY / "peers.tsv", sep="\t", index_col=["data", "peer"])
    percent, size = stored.loc[(name, peer)]
    return Score(percent, None if pd.isna(size) else size)


def _mean(scores):
    percents, sizes = zip(*scores, strict=True)
    return Score(fmean(percents), None if None in sizes else geometric_mean(sizes))


def score_cell(score):
    return f"{score.percent:.2f}%" + ("" if score.size is None else f" ({score.size:,.1f})")
