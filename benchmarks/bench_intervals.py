"""Prediction intervals beside conformalised quantiles of LightGBM, on the numeric field tables."""

import numpy as np
import pytest

import fastmine as fm
from benchmarks import field
from benchmarks.bench_boosting import lightgbm
from benchmarks.harness.contender import Contender, grid

LEVEL = 0.9


class ConformalQuantiles:
    """Romano, Patterson and Candès (2019), "Conformalized quantile regression"."""

    def fit(self, X, y):
        held_out, learnt = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
        settings = {"objective": "quantile", "n_estimators": 300}
        self.models = [
            lightgbm(True).set_params(alpha=alpha, **settings).fit(X.iloc[learnt], y[learnt])
            for alpha in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
        ]
        low, high = self._quantiles(X.iloc[held_out]).T
        misses = np.maximum(low - y[held_out], y[held_out] - high)
        self.margin = np.quantile(misses, LEVEL * (1 + 1 / len(misses)), method="higher")
        return self

    def predict(self, X):
        return self._quantiles(X).mean(axis=1)

    def predict_interval(self, X):
        return self._quantiles(X) + np.array([-self.margin, self.margin])

    def _quantiles(self, X):
        return np.column_stack([model.predict(X) for model in self.models])


CONTENDERS = [
    Contender("fastmine", fm.BoostedTreesRegressor),
    Contender("additive", fm.AdditiveRegressor),
    Contender("IncNet", fm.IncNetRegressor),
    Contender("forest", fm.BootstrapCommitteeRegressor),
    Contender("Committee", fm.CommitteeRegressor),
    Contender("LightGBM CQR", ConformalQuantiles, "lightgbm"),
]


@pytest.mark.filterwarnings("ignore")
@grid([table for table in field.TABLES if table.is_numeric], CONTENDERS)
def bench_intervals_field(record, case, contender):
    (X, y), parts = field.load(case), []
    for train, test in field.folds(case):
        model, new = contender.make().fit(X.iloc[train], y[train]), X.iloc[test]
        parts.append(np.column_stack([y[test], model.predict(new), model.predict_interval(new)]))
    truth, predictions, low, high = np.concatenate(parts).T
    distances = abs(truth - truth.clip(low, high))
    fifths = np.array_split(distances[predictions.argsort()] == 0, 5)
    record(
        coverage=100 * float(np.mean(distances == 0)),
        worst_fifth=100 * float(min(map(np.mean, fifths))),
        interval_score=float(np.mean(high - low + 2 / (1 - LEVEL) * distances)),
    )
