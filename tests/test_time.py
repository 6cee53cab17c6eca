import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import fastmine as fm
from fastmine.cli import main
from fastmine.data.schema import Kind, learn_schema
from fastmine.evaluation.time_order import find_time_order
from fastmine.project.problem import pose

NEIGHBOUR = fm.WeightedKNNClassifier(n_neighbors=1)
START = pd.Timestamp("2019-03-04")


def series(n=600, seed=3):
    """Random walks, and labels in long runs that nothing predicts."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)).cumsum(0), columns=list("pqr"))
    y = pd.Series(np.where(rng.permutation(n // 15) % 2, "rise", "fall").repeat(15), name="y")
    return X.assign(date=pd.date_range(START, periods=n)), y


class Spy(RegressorMixin, BaseEstimator):
    """Predicts 0 for a row that is later than all learnt and of another group, and else 1."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        assert not X.t.isna().any() or len(X) == 400  # only a final model gets rows without a time
        self.last_, self.groups_ = X.t.max(), set(X.get("g", ()))
        return self

    def predict(self, X):
        later, known = self.last_ < X.t, X.g.isin(self.groups_) if "g" in X else False
        return np.asarray(~later | known, dtype=float)


@pytest.fixture
def years():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"t": rng.integers(1990, 2020, 400).astype(float), "x": rng.random(400)})


def test_folds_test_only_later_rows_and_count_those_without_a_time(years):
    years.loc[::50, "t"] = np.nan
    result = fm.evaluate(Spy(), years, np.zeros(400), time="t")
    assert (result.score, result.train_score) == (0, -1)
    assert result.predictions.mask[::50].all()
    assert "10 forward folds" in result.plan
    assert "'t'" in result.plan
    assert "8 rows without a time" in result.plan


def test_time_and_groups_hold_together_also_in_the_inner_folds(years):
    years["g"] = np.arange(400) % 25
    options = {"time": years.t, "groups": years.g, "cv": 4}
    tuned = fm.tune(Spy(), {"unused": [0, 1]}, years, np.zeros(400), scoring=spying, **options)
    assert tuned.evaluation.score == 0
    assert "no group on both sides" in tuned.evaluation.plan


def spying(model, X, y):
    wrong = model.predict(X).mean()
    assert wrong in (0, 1)  # of test rows or training rows, but never of a mixture
    return -wrong


def test_a_few_periods_still_give_an_interval_and_a_test():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.integers(2021, 2023, 400), "x": rng.normal(size=400)})
    found = fm.compare({"tree": fm.SSVTreeClassifier()}, X, X.x > 0, time="year")
    assert found.beats("tree", "majority")
    assert found.evaluations["tree"].confusion.sum() == (X.year == 2022).sum()


def test_given_folds_are_taken_as_they_are_unless_a_time_contradicts_them():
    X, y = series()
    assert fm.evaluate(NEIGHBOUR, X, y, cv=KFold(3, shuffle=True, random_state=0)).score > 0.8
    assert fm.evaluate(NEIGHBOUR, X, y, cv=TimeSeriesSplit(3), time="date").forward
    with pytest.raises(fm.DataError, match="not later by 'date'"):
        fm.evaluate(NEIGHBOUR, X, y, cv=KFold(3), time="date")


@pytest.mark.parametrize(
    ("time", "message"),
    [("when", "not among"), (True, "time must be"), ([1, 2], "time must be"), ("s", "hold dates")],
)
def test_a_bad_time_is_refused(time, message):
    X, y = series()
    with pytest.raises(fm.DataError, match=message):
        fm.evaluate(NEIGHBOUR, X.assign(s=["u", "v"] * 300), y, time=time)


def test_a_test_set_that_is_not_later_is_pointed_out():
    X, y = series()
    fm.evaluate(NEIGHBOUR, X[:500], y[:500], test=(X[500:], y[500:]), time="date")
    with pytest.warns(fm.DataWarning, match="50 of the 150 test rows are not later"):
        fm.evaluate(NEIGHBOUR, X[:500], y[:500], test=(X[450:], y[450:]), time="date")


def order_of(days, name="when"):
    dates = START + pd.to_timedelta(np.asarray(days), "D")
    return find_time_order(None, learn_schema(pd.DataFrame({name: dates})), ())


def test_orders_that_are_found():
    rng, days = np.random.default_rng(0), np.arange(900)
    rough = days + rng.integers(-20, 20, 900)
    for own in (
        days,
        days[::-1],
        rough,
        days // 200,
        np.tile(np.arange(4), 200),
        np.tile(days[:90][::-1], 10),
        np.concatenate([rough[600:], rough[:300], rough[300:600]]),
        np.concatenate([rough[i::6] for i in range(6)]),
        np.where(days % 17, days, np.nan),
        np.arange(500) * 30,
    ):
        assert order_of(own).is_guess


def test_shuffles_and_births_are_no_order():
    rng = np.random.default_rng(0)
    for n in (25, 60, 400):
        assert not any(order_of(rng.integers(0, 700, n)) for _ in range(30))
    assert not order_of(rng.integers(0, 700, 80).repeat(8))  # each customer's first day
    assert not order_of(np.sort(rng.integers(-25_000, -7000, 500)))
    assert not order_of(np.sort(rng.integers(-25_000, -7000, 90_000)))
    for name in ("DOB", "dateOfBirth", "patient_dob", "Geburtsdatum"):
        assert not order_of(np.arange(500), name)


def test_numbers_that_restate_the_time_are_hidden_and_trends_are_not():
    X, _ = series(900)
    trend = np.arange(900) + np.random.default_rng(0).normal(0, 5, 900)
    X = X.assign(year=X.date.dt.year, hours=24 * np.arange(900), month=X.date.dt.month, trend=trend)
    assert X.columns[list(find_time_order(X, learn_schema(X), ()).columns)].tolist() == [
        "date",
        "year",
        "hours",
    ]


def test_a_series_is_found_by_every_function():
    X, y = series()
    assert fm.evaluate(NEIGHBOUR, X, y, time=False).score > 0.8
    found = [
        fm.evaluate(NEIGHBOUR, X[::-1], y[::-1], repeats=2),
        fm.compare({"own": NEIGHBOUR}, X, y).evaluations["own"],
        fm.tune(NEIGHBOUR, {"n_neighbors": [1, 3]}, X, y, cv=4).evaluation,
        fm.complexity_curve(NEIGHBOUR, X, y, values=[1]).evaluations[0],
    ]
    assert all(own.score < 0.68 and "later rows" in own.plan for own in found)


@pytest.mark.parametrize(
    "carry",
    [
        lambda X: X.set_index("date"),
        lambda X: X.set_index("date").to_period("D"),
        lambda X: X.set_index("date").tz_localize("Asia/Tokyo"),
        lambda X: X.assign(shop=1).set_index(["shop", "date"]),
        lambda X: X.assign(date=X.date.astype("M8[s]").astype("int64")),
        lambda X: X.assign(date=X.date.astype("M8[ms]").astype("int64")).rename(columns=str.upper),
        lambda X: X[["p", "q", "r"]].assign(created=X.date.astype("M8[s]").astype("int64") + 0.5),
        lambda X: X.assign(date=X.date.dt.strftime("%Y%m").astype(int)),
        lambda X: X.assign(date=X.date.mask(np.random.default_rng(0).random(600) < 0.4)),
        lambda X: X.assign(date=START - pd.to_timedelta(np.sort(X.p.abs() * 700).round(), "D")),
    ],
)
def test_a_series_is_found_in_any_carrier(carry):
    X, y = series()
    result = fm.evaluate(NEIGHBOUR, carry(X), y.to_numpy())
    assert result.forward
    assert result.score < 0.68
    assert "without a time" not in result.plan


def test_what_only_looks_like_a_time_is_none():
    X, _ = series()
    for other in (
        X.assign(date=X.date.mask(X.index >= 400)),  # as when sorted by the day of cancelling
        X[["p"]].assign(revenue=np.linspace(1.1e9, 1.9e9, 600)),
        X.set_index("date").rename_axis("dob"),
    ):
        assert not find_time_order(other, learn_schema(other), ())


@pytest.mark.parametrize("name", ["year", "Periode", "week_no"])
def test_numbers_named_as_times_get_both_figures(name):
    X, y = series()
    X = X.drop(columns="date").assign(**{name: 1990 + X.index // 20, "month": X.index % 12})
    with pytest.warns(fm.DataWarning, match=f"on shuffled .* --time {name}"):
        assert not fm.evaluate(NEIGHBOUR, X, y).forward


def test_a_shuffled_index_of_dates_gets_both_figures():
    X, y = series()
    X = X.assign(y=y).set_index("date").sample(frac=1, random_state=0)
    with pytest.warns(fm.DataWarning, match="the index may be the time .* sort the rows"):
        fm.evaluate(NEIGHBOUR, X.drop(columns="y"), X.y)


def test_a_project_finds_the_time_in_its_index_again(tmp_path):
    X, y = series()
    frame = X.assign(y=y).set_index("date")
    with pytest.warns(fm.DataWarning, match="the index orders the rows"):
        fm.Project.mine(frame, tmp_path / "p", folds=4)
    assert fm.Project(tmp_path / "p", frame).problem.table.times is not None


def test_the_earliest_rows_may_be_of_one_class():
    X, y = series()
    y[:250] = "fall"
    model = make_pipeline(LogisticRegression())
    assert fm.evaluate(model, X[["p"]], y, time=X.date).score > 0
    assert np.isfinite(fm.evaluate(model, X[["p"]], y, time=X.date, scoring="roc_auc").score)


def test_an_unordered_date_gets_both_figures_if_they_differ():
    X, y = series()
    order = np.random.default_rng(0).permutation(len(X))
    X, y = X.iloc[order], y.iloc[order]
    with pytest.warns(
        fm.DataWarning, match=r"is 9\d.\d% on shuffled .* [3-6]\d.\d% .* --time date"
    ):
        assert not fm.evaluate(NEIGHBOUR, X, y).forward
    noise = np.random.default_rng(1).normal(size=len(X))
    with warnings.catch_warnings(action="error"):
        fm.evaluate(fm.SSVTreeClassifier(), X.assign(x=noise), noise > 0)


def test_the_interval_covers_the_next_period_of_a_drifting_series():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        level = np.zeros(15)
        for i in range(1, 15):
            level[i] = 0.5 * level[i - 1] + rng.normal(0, 0.3)
        y = rng.random(6000) < 1 / (1 + np.exp(-1.5 - level.repeat(400)))
        t = np.arange(5600)
        low, high = fm.evaluate(fm.Baseline("constant"), t[:, None], y[:5600], time=t).interval()
        covered.append(low <= y[5600:].mean() <= high)
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize("weighted", [False, True])
def test_the_printed_baseline_is_the_constant_that_each_fold_learnt(weighted):
    rng, t = np.random.default_rng(0), np.arange(400)
    X, trend = rng.normal(size=(400, 1)), t / 100 + rng.normal(size=400)
    options = {"time": t, "sample_weight": rng.uniform(1, 3, 400) if weighted else None}
    for model, y, name in [
        (fm.BaselineRegressor(), trend, "mean"),
        (NEIGHBOUR, trend > 2, "majority"),
    ]:
        found = fm.compare({"model": model}, X, y, **options).evaluations
        assert found["model"].baseline == pytest.approx(found[name].score)
    shuffled = fm.evaluate(fm.BaselineRegressor(), X, trend)
    assert shuffled.baseline == pytest.approx(-trend.var())


def test_a_model_beats_the_mean_though_errors_swell_in_one_season():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1000), "date": pd.date_range(START, periods=1000)})
    X["x"] *= np.interp(np.arange(1000), [0, 800, 1000], [1, 1, 8])
    y = X.x + 0.3 * X.x.abs() * rng.normal(size=1000)
    comparison = fm.compare({"own": fm.BaselineRegressor()}, X, y, time="date", cv=10)
    assert comparison.beats("own", "mean")


def test_four_forward_folds_tell_a_perfect_model_from_chance():
    t, models = np.arange(250), {"tree": fm.SSVTreeClassifier(), "m": fm.Baseline("constant")}

    def p_value(X, y):
        return fm.compare(models, X, y, time=t, cv=4, baselines=False).p_value("tree", "m")

    tables = [np.random.default_rng(seed).normal(size=(250, 1)) for seed in range(20)]
    assert max(p_value(X, X[:, 0] > 0) for X in tables) < 0.01
    walks = [
        (X.cumsum(0), np.random.default_rng(i).random(10).repeat(25) > 0.5)
        for i, X in enumerate(tables)
    ]
    assert sum(p_value(X, y) < 0.05 for X, y in walks) <= 1


def changing(kind, seed=0, n=1000):
    rng, i = np.random.default_rng(seed), np.arange(n)
    x, noise, walk = rng.normal(size=n), rng.normal(size=n), rng.normal(size=n + 30).cumsum()
    y = {
        "trend": x + 0.02 * i + 0.3 * noise,
        "step": x + 3 * (i > 600) + 0.3 * noise,
        "rising share": x + i / 250 + 0.3 * noise > 2.5,
        "regime": (i > 500) ^ (x > 0),
        "late regime": (i > 800) ^ (x > 0),
        "steady": x + noise,
        "walk": walk[30:] > walk[:n],
        "season": np.sin(i / 58.13) + 0.5 * noise > 0,
        "seasonal amount": np.sin(i / 58.13) + 0.5 * noise,
    }[kind]
    return pd.DataFrame({"day": pd.date_range(START, periods=n), "x": x, "y": y})


@pytest.mark.parametrize("kind", ["trend", "step", "rising share", "regime", "late regime"])
def test_the_raw_time_is_learnt_where_it_helps_on_later_rows(kind):
    with pytest.warns(fm.DataWarning, match="and learn the raw values of 'day'"):
        assert pose(changing(kind)).table.schema.kinds[0] is Kind.DATE


@pytest.mark.parametrize("kind", ["steady", "walk", "season", "seasonal amount"])
def test_the_raw_time_is_hidden_where_it_does_not(kind):
    for seed in range(5):
        with pytest.warns(fm.DataWarning, match="without --keep do not learn the raw values"):
            assert pose(changing(kind, seed)).table.schema.kinds[0] is Kind.IGNORED


def test_a_trend_and_a_regime_carry_over_to_later_rows(tmp_path, capsys):
    def trained(table, *options):
        table[:900].to_csv(path := tmp_path / "t.csv", index=False)
        assert main(["train", str(path), f"--out={tmp_path / 'm'}", "--force", *options]) == 0
        return fm.load(tmp_path / "m").predict(table[900:]), table.y[900:]

    regime = changing("regime").assign(y=lambda X: X.y.astype(int))
    assert np.mean(np.equal(*trained(regime))) > 0.95
    assert np.mean(np.subtract(*trained(changing("trend"), "--model=linear")) ** 2) < 0.15
    assert "almost perfectly" not in capsys.readouterr().err
    table = changing("trend").assign(day=lambda X: 1970 + X.index // 20)
    result = fm.evaluate(fm.BaselineRegressor(), table[["day", "x"]], table.y, time="day")
    assert result.rmse < 0.4
    assert "raw values are learnt" in result.plan


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
def test_a_reopened_project_keeps_its_choice_of_the_raw_time(tmp_path, monkeypatch):
    frame = changing("trend", n=300)
    fm.Project.mine(frame, tmp_path / "p", folds=4)
    monkeypatch.setattr("fastmine.evaluation.dataset.raw_time_helps", lambda *_: False)
    found = fm.Project(tmp_path / "p", frame).add("again", fm.BaselineRegressor()).comparison
    assert found.evaluations["again"].score == found.evaluations["linear"].score > -0.2


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Busy at weekends, and all through one stretch of the past."""
    monkeypatch.chdir(tmp_path)
    day = pd.Series(pd.date_range(START, periods=300))
    busy = (day.dt.day_of_week > 4) | day.index.isin(range(100, 130))
    table = pd.DataFrame({"day": day, "paid": day + pd.to_timedelta(day.index % 5 * 7, "D")})
    table.assign(x=np.random.default_rng(0).random(300), busy=busy).to_csv("s.csv", index=False)


@pytest.mark.usefixtures("shop")
def test_train_learns_the_cycles_and_not_the_dates(capsys):
    def rules(*options):
        assert main(["train", "s.csv", "--out=m", "--force", *options]) == 0
        return str(fm.load("m").rules_)

    assert "weekday" in rules()
    assert "2019" not in rules()
    assert "column 'day' orders the rows" in capsys.readouterr().err
    assert "2019" in rules("--no-time")
    rules("--keep=day")
    assert "raw values of 'paid'," in capsys.readouterr().err
    assert main(["train", "s.csv", "--out=n", "--time=day", "--no-time"]) == 2


@pytest.mark.usefixtures("shop")
def test_a_project_keeps_its_forward_folds(tmp_path, capsys):
    assert main(["mine", "s.csv", "--out=p", "--folds=4"]) == 0
    assert "Time     day" in capsys.readouterr().out
    assert json.loads((tmp_path / "p" / "results.json").read_text())["time"] == "day"
    assert "orders the rows" in (tmp_path / "p" / "report.html").read_text()
    evaluations = fm.Project("p").add("again", fm.SSVTreeClassifier()).comparison.evaluations
    assert_array_equal(evaluations["again"].fold_scores, evaluations["ssv"].fold_scores)
    assert evaluations["again"].forward
    assert "again" in fm.Project.mine("s.csv", "p", folds=4, time="day").results["models"]
    with pytest.raises(fm.DataError, match="other data or settings"):
        fm.Project.mine("s.csv", "p", folds=4, time=False)
