import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastmine as fm
from fastmine.models.registry import Role, create
from fastmine.project.scoring import predict_file

MODELS = {
    **create(Role.COMMAND, "classification"),
    **{f"{name} numbers": own for name, own in create(Role.COMMAND, "regression").items()},
}


def orders(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "serial": 40_000 + np.cumsum(rng.integers(1, 9, n)),
            "v1": rng.integers(2019, 2022, n),
            "month": rng.integers(1, 8, n),
            "batch": rng.uniform(10, 20, n).round(2),
            "clerk": rng.choice(list("abc"), n),
            "kg": rng.uniform(40, 90, n).round(1),
        }
    )


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    X = orders(600, 0)
    y = X.kg + np.random.default_rng(1).normal(0, 3, len(X))
    return MODELS[request.param].fit(X, y if "numbers" in request.param else y > 65)


@pytest.fixture
def score(tmp_path):
    def call(model, X):
        X.to_csv(tmp_path / "in.csv", index=False)
        predict_file(model, tmp_path / "in.csv", tmp_path / "out.parquet", overwrite=True)
        return pd.read_parquet(tmp_path / "out.parquet")

    return call


def test_the_next_period_is_scored_without_doubt(model, score):
    X = orders(150, 2).assign(serial=lambda X: X.serial + 2800, v1=2022, month=8)
    X["batch"] += 9
    scored = score(model, X)
    assert_allclose(scored.prediction, model.predict(X))
    assert scored.doubt.isna().all()


@pytest.mark.parametrize("change", [{"batch": np.nan}, {"clerk": "d"}])
def test_a_column_that_hardly_counts_may_be_blank_or_new(model, score, change):
    assert score(model, orders(150, 2).assign(**change)).doubt.isna().all()


@pytest.mark.parametrize("factor", [2.2, 1000, 0.001, np.nan])
def test_a_column_that_matters_is_still_refused(model, score, factor):
    X = orders(150, 2).assign(kg=lambda X: X.kg * factor, v1=2022)
    with pytest.raises(fm.DataError, match=r"data: column 'kg' is [^']*$"):
        score(model, X)
    assert score(model, X[:1]).doubt[0].endswith(": kg")


@pytest.mark.parametrize("name", ["v1", "month", "serial"])
def test_time_goes_on_even_where_it_matters(score, name):
    X = orders(300, 0)
    tree = fm.SSVTreeClassifier().fit(X, X[name] > X[name].median())
    later = orders(50, 1).assign(v1=2024, month=12, serial=np.arange(90_000, 90_050))
    assert set(score(tree, later).doubt) == {f"out of range: {name}"}


@pytest.mark.parametrize("suffix", ["", "15", "1509", "150930"])
def test_the_next_month_in_digits_is_time(score, suffix):
    X = orders(300, 0).assign(v1=lambda X: [int(f"2024{m + 5:02}{suffix}") for m in X.month])
    tree = fm.SSVTreeClassifier().fit(X.drop(columns="month"), X.month > 4)
    assert score(tree, orders(50, 1).assign(v1=int(f"202501{suffix}"))).prediction.all()
    with pytest.raises(fm.DataError, match="'v1' is outside"):
        score(tree, orders(50, 1).assign(v1=int(f"202577{suffix}")))


@pytest.mark.parametrize(
    ("name", "times"), [("t", np.arange(360)), ("date", 1990 + np.arange(360) / 12)]
)
def test_a_trend_is_scored_on_the_times_that_follow(score, name, times):
    X = orders(360, 0).assign(**{name: times})[[name, "kg"]]
    linear = fm.BaselineRegressor().fit(X[:300], X.kg[:300] + np.arange(300))
    assert_allclose(score(linear, X[300:]).prediction, X.kg[300:] + np.arange(300, 360), 0.01)


def test_seconds_that_became_milliseconds_are_refused(score):
    X = pd.DataFrame({"at": 1_700_000_000 + 3600 * np.arange(200)})
    tree = fm.SSVTreeClassifier().fit(X, np.arange(200) > 90)
    assert score(tree, X + 10**6).prediction.all()
    with pytest.raises(fm.DataError, match="other units"):
        score(tree, X * 1000)


def test_columns_that_stand_in_for_each_other_are_judged_together(score):
    rng = np.random.default_rng(0)
    size = rng.uniform(50, 100, 500)
    X = pd.DataFrame(size[:, None] + rng.normal(0, 3, (500, 25))).add_prefix("c")
    with pytest.raises(fm.DataError, match="other units"):
        score(fm.BootstrapCommittee().fit(X, size > 75), X * 10)


@pytest.mark.parametrize("name", ["ssv", "rules"])
def test_rules_need_only_the_columns_that_they_read(score, name):
    X = orders(300, 0)
    model = create(Role.COMMAND, "classification")[name].fit(X, X.kg > 65)
    given = X[["kg", "batch"]].assign(batch="no number")
    scored = score(model, given)
    assert_array_equal(scored.filter(like="probability"), model.predict_proba(X))


@pytest.mark.parametrize("options", [{}, {"splits": "oblique"}, {"simplify": True}])
def test_a_tree_knows_the_columns_of_its_rules(options):
    X = orders(400, 0)
    tree = fm.SSVTreeClassifier(**options).fit(X, (X.kg + 4 * X.batch > 125) & (X.clerk != "a"))
    assert set(tree.partition_.columns) == set(tree.rules_.columns) >= {"kg", "batch", "clerk"}


def test_a_blank_date_is_named_once(score):
    days = pd.Series(pd.date_range("2022-01-01", periods=400))
    tree = fm.SSVTreeClassifier().fit(days.to_frame("day"), days.dt.day_of_week > 4)
    later = pd.DataFrame({"day": days + pd.Timedelta(days=400), "other": 1})
    assert_array_equal(score(tree, later).prediction, later.day.dt.day_of_week > 4)
    assert (
        score(tree, later.assign(day=later.day.mask(later.index == 3))).doubt[3] == "missing: day"
    )
