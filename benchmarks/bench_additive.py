"""Additive models beside interpret's explainable boosting machine, on the field tables."""

from functools import partial

import pytest

from benchmarks import field
from benchmarks.bench_boosting import additive, answers, timed
from benchmarks.harness.contender import Contender, grid
from fastmine._core.threads import usable_threads


def ebm(numeric):
    """Its default of 14 bags would take seven times as long."""
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingRegressor if numeric else ExplainableBoostingClassifier
    return kind(outer_bags=2, n_jobs=usable_threads())


CONTENDERS = [Contender("fastmine", additive), Contender("EBM", ebm, "interpret-core")]
# Those on which the peer is quickest. The others would add well over ten minutes.
_QUICK = "police-stops", "crashes", "lending-club", "telco-churn", "check-times", "deliveries"
TABLES = [table for table in field.TABLES if table.name in _QUICK]


@pytest.mark.filterwarnings("ignore")
@grid(TABLES, CONTENDERS)
def bench_additive_field(record, case, contender):
    (X, y), (train, test) = field.load(case), field.folds(case)[0]
    # The peer's worker processes start before the clock does.
    contender.make(True).fit([[0], [1]] * 10, [0, 1] * 10)
    model, seconds = timed(partial(contender.make(case.is_numeric).fit, X.iloc[train], y[train]))
    predict = partial(answers, model, X.iloc[test])
    predict_seconds = min(timed(predict)[1] for _ in range(2))
    record(loss=field.loss(y[test], predict()), seconds=seconds, predict_seconds=predict_seconds)
