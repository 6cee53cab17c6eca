"""Cross-validated accuracy of any model, on the folds of the peers' stored results."""

from statistics import fmean, geometric_mean
from typing import NamedTuple

import pandas as pd
from sklearn.base import clone
from sklearn.metrics import accuracy_score

from benchmarks import datasets
from benchmarks.harness.tables import by_case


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
