"""Linear, additive and boosted models, and the outputs other than predictions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.cli import main
from fastmine.data.schema import learn_schema
from fastmine.models import registry

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")

N = 900
ODD = 'it\'s "odd"; -- `or`'
LABELS = np.array(["no", "x'); DROP TABLE t; --", "é\\"])
TYPES = {"b0": "FLOAT8", "a1": "FLOAT8", "zone": "INTEGER"}  # two are named like variables
MODELS = {
    "linear": (fm.Baseline, fm.BaselineRegressor, {}),
    "additive": (fm.AdditiveClassifier, fm.AdditiveRegressor, {"interactions": 2}),
    "boosted": (
        fm.BoostedTreesClassifier,
        fm.BoostedTreesRegressor,
        {"n_estimators": 70, "max_leaf_nodes": 5},
    ),
    "ssv": (fm.SSVTreeClassifier, fm.SSVTreeRegressor, {"max_depth": 3}),
}


@cache
def table():
    """Training rows with a column of every kind, their target, and new rows with new cells."""
    rng = np.random.default_rng(0)
    a, b, price = rng.normal(size=(3, N))
    shop, colour, size, zone = (rng.integers(0, n, N) for n in (290, 5, 3, 3))
    when = pd.to_datetime(rng.integers(19_000 * 24, 19_800 * 24, N), unit="h")
    X = pd.DataFrame(
        {
            "b0": np.where(a > 1, np.nan, a),
            "a1": np.r_[b[1:], 1e7].astype(np.float32),
            "price": [f"${each:,.2f}" for each in 5000 + 900 * price],
            "shop": [f"s{each}x" for each in shop],
            ODD: np.array(["red", "Red", "it's\\", "Été", None])[colour],
            "size": pd.Categorical.from_codes(size, ["S", "M", "L"], ordered=True),
            "zone": pd.Categorical(10 * zone),
            "when": when,
        }
    )
    y = a + np.roll(b, -1) * (1 + size) + price + 4 * (shop % 2) + colour + zone
    y += 2 * (when.day_of_week > 4) + (when.hour > 12) + (when.month > 6)
    new = X[-60:].astype(object).reset_index(drop=True).assign(when=when[-60:].astype(str))
    new = new.astype(object).where(new.notna(), None)
    for j in range(new.shape[1]):
        new.iloc[j, j] = None
    new.loc[10, ["shop", ODD, "size", "zone"]] = "new", "green", "XL", 70
    new.loc[11:13] = new.loc[[11] * 3].to_numpy()
    new.loc[11:13, ODD] = ["red", "Red", "RED"]
    return X, y, new


@cache
def fitted(name, n_classes):
    X, y, _ = table()
    classifier, regressor, parameters = MODELS[name]
    if not n_classes:
        return regressor(**parameters).fit(X, y)
    costs = {(LABELS[1], "no"): 4} if n_classes == 3 else None
    return classifier(costs=costs, **parameters).fit(X, LABELS[pd.qcut(y, n_classes, False)])


def load(engine, X, types=TYPES):
    engine.create({name: types.get(name, "TEXT") for name in X}, X.to_numpy(object).tolist())


def assert_close(found, expected, tolerance=1e-8):
    assert {type(each) for each in found} == {float}
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_sql_is_the_model(engine, name, n_classes):
    model, new = fitted(name, n_classes), table()[2]
    tolerance = 1e-5 if name == "linear" else 1e-8  # whose matrix has single precision
    load(engine, new)
    found = engine.answers(fm.to_sql(model, engine.dialect))
    if not n_classes:
        assert_close(found, model.predict(new), tolerance)
        return
    assert found == model.predict(new).tolist()
    label = None if n_classes == 2 else LABELS[2]
    found = engine.answers(fm.to_sql(model, engine.dialect, "probability", label))
    assert_close(found, model.predict_proba(new)[:, -1], tolerance)


@pytest.mark.parametrize("name", ["linear", "additive", "boosted"])
def test_without_a_dialect(engine, name):
    if engine.name == "mysql":
        pytest.skip("needs its dialect")
    model, new = fitted(name, 0), table()[2]
    load(engine, new)
    assert_close(engine.answers(fm.to_sql(model)), model.predict(new), 1e-5)


def test_many_trees_and_deep_ones(engine):
    X = pd.DataFrame({"x": np.arange(6000.0) // 24})
    load(engine, X[::100], {"x": "FLOAT8"})
    for n_trees, n_leaves in [(1100, 2), (2, 256)]:
        model = fm.BoostedTreesRegressor(n_trees, max_leaf_nodes=n_leaves, loss="poisson")
        expected = model.fit(X, 1 + X.x % 2).predict(X[::100])
        assert_close(engine.answers(fm.to_sql(model, engine.dialect)), expected)


def test_probabilities_far_out(engine):
    model = fm.Baseline().fit(pd.DataFrame({"x": range(6)}), list("aabbcc"))
    load(engine, pd.DataFrame({"x": [-1e6, 1e6]}), {"x": "FLOAT8"})
    assert engine.answers(fm.to_sql(model, engine.dialect, "probability", "c")) == [0, 1]


def test_a_pooled_level_and_a_time_on_a_threshold(engine):
    times = pd.date_range("2024-03-01", periods=600, freq="20min")
    towns = [f"town{i % 3}x" if i % 2 else f"hamlet{i}x" for i in range(600)]
    X = pd.DataFrame({"when": times[::3].repeat(3).astype(str), "town": towns})
    model = fm.BoostedTreesRegressor(20, max_leaf_nodes=8)
    model.fit(learn_schema(X, as_typed=True), np.arange(600) // 6 + 50 * (np.arange(600) % 2))
    X["when"] = pd.date_range("2024-03-01", periods=600, freq="30min").astype(str)
    load(engine, X)
    assert model.schema_.notation(1).pooled
    assert_close(engine.answers(fm.to_sql(model, engine.dialect)), model.predict(X), 1e-6)


@pytest.mark.parametrize("name", ["linear", "additive", "boosted"])
def test_a_model_that_reads_no_column(engine, name):
    classifier, regressor, _ = MODELS[name]
    X = pd.DataFrame({"x": [1] * 4})
    load(engine, X[:1], {"x": "INTEGER"})
    assert_close(engine.answers(fm.to_sql(regressor().fit(X, [3] * 4), engine.dialect)), [3])
    for y in ("abbb", "abcc", "aaaa"):
        assert engine.answers(fm.to_sql(classifier().fit(X, list(y)), engine.dialect)) == [y[-1]]


def test_an_unreadable_cell_or_a_lacking_column_stops_the_query(engine):
    model = fm.Baseline().fit(pd.DataFrame({"age": [1, 2]}), ["a", "b"])
    engine.create({"age": "TEXT"}, [["old"]])
    with pytest.raises(engine.errors, match="column age has a cell"):
        engine.answers(fm.to_sql(model, engine.dialect))
    engine.create({"other": "TEXT"}, [["1"]])
    for dialect in (None, engine.dialect):
        with pytest.raises(engine.errors):
            engine.answers(fm.to_sql(model, dialect))


def test_it_may_filter_and_be_summed(engine):
    model, new = fitted("additive", 0), table()[2]
    load(engine, new)
    sql, expected = fm.to_sql(model, engine.dialect), model.predict(new)
    (found,) = engine.run(f"SELECT SUM({sql}) FROM t WHERE {sql} > 6").fetchall()
    assert_close(found, [expected[expected > 6].sum()])


def test_postgres_compiles_no_model(engine):
    if engine.name != "postgres":
        pytest.skip("has no JIT compiler")
    X = pd.DataFrame({"x": range(300)})
    load(engine, X, {"x": "INTEGER"})

    def n_compiled(n_trees):
        sql = fm.to_sql(fm.BoostedTreesClassifier(n_trees).fit(X, X.x // 100), "postgres")
        engine.run("BEGIN")
        engine.run("SET LOCAL jit_above_cost = 0")
        [[[plan]]] = engine.run(f"EXPLAIN (FORMAT JSON) SELECT {sql} FROM t").fetchall()
        engine.run("ROLLBACK")
        return plan.get("JIT", {}).get("Functions", 0)

    assert n_compiled(5) == n_compiled(50)


def test_the_number_of_the_rule(engine):
    model, new = fitted("ssv", 3), table()[2]
    load(engine, new)
    assert engine.answers(fm.to_sql(model, engine.dialect, "rule")) == [*model.rules_.apply(new)]


def test_rules_from_text_give_the_probabilities_that_they_state(engine):
    rules = fm.RuleSet.parse("""
        if x > 5 then bad (6/10, P(bad) = 60% [30, 80], lift 3)
        else good (90/100, P(bad) = 10% [5, 20], lift 0.5)
    """)
    engine.create({"x": "INTEGER"}, [[9], [1]])
    assert_close(engine.answers(rules.to_sql(engine.dialect, "probability")), [0.4, 0.9])
    assert_close(engine.answers(rules.to_sql(engine.dialect, "probability", "bad")), [0.6, 0.1])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (("linear", 2), {"output": "odds"}, "output must be one of"),
        (("linear", 2), {"label": "no"}, "needs output='probability'"),
        (("linear", 2), {"output": "rule"}, "has no rules"),
        (("linear", 2), {"output": "probability", "label": "maybe"}, "but the classes are"),
        (("linear", 0), {"output": "probability"}, "predicts numbers"),
        (("ssv", 0), {"output": "probability"}, "predict numbers"),
        ("if x > 1 then a (3/4)\nelse b", {"output": "probability"}, "states no probability"),
        ("always a", {"output": "probability"}, "no second class"),
    ],
)
def test_an_output_that_cannot_be_given(model, options, message):
    model = fm.RuleSet.parse(model) if isinstance(model, str) else fitted(*model)
    with pytest.raises(ValueError, match=message):
        fm.to_sql(model, **options)


def test_a_model_too_wide_for_the_engine():
    X = np.random.default_rng(0).normal(size=(4, 1700))
    with pytest.raises(fm.DataError, match="1,700 values at a time"):
        fm.to_sql(fm.BaselineRegressor().fit(X, range(4)), "postgres")


def test_the_registry_knows_which_models_have_sql(wine):
    for model in registry.create(registry.Role.SQL, "classification").values():
        assert "proline" in fm.to_sql(model.fit(*wine))


def test_the_command(wine, tmp_path, capsys):
    fm.save(model := fm.Baseline().fit(*wine), path := str(tmp_path / "model"))
    assert main(["rules", path, "--sql", "--output", "probability", "--label", "3"]) == 0
    assert capsys.readouterr().out == fm.to_sql(model, output="probability", label=3) + "\n"
    assert main(["rules", path, "--output", "rule"]) == 2
    assert main(["rules", path, "--sql", "--label", "3"]) == 2
    fm.save(fm.WeightedKNNClassifier().fit(*wine), path := str(tmp_path / "other"))
    assert main(["rules", path, "--sql"]) == 1
    assert "ssv, rules, linear, additive and boosted" in capsys.readouterr().err
