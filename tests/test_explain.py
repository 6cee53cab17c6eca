import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.data.schema import learn_schema

TABLE = pd.DataFrame(
    {
        "age": [20, 30, np.nan, 50, 60, 70] * 4,
        "town": ["a", "a", "b", "b", None, "c"] * 4,
        "day": pd.to_datetime(["2020-01-01", "2021-01-01"] * 12),
    }
)
LABELS = np.array(["young", "young", "old", "old", "old", "old"] * 4)


def test_the_rule_that_fired_and_what_it_took_for_a_hole(wine):
    X, y = wine
    tree = fm.SSVTreeClassifier(simplify=True).fit(X, y)
    row = X.iloc[0].copy()
    row["proline"] = np.nan
    found = fm.explain(tree, row)
    assert found.rule == tree.rules_[tree.rules_.apply(row.to_frame().T)[0]]
    assert (found.missing, found.fills) == (["proline"], {"proline": tree.rules_.fills["proline"]})
    assert "No evidence    proline (taken as 672)" in str(found)
    assert [each.prediction for each in fm.explain(tree, X[::60])] == tree.predict(X[::60]).tolist()
    assert fm.explain(tree, X, 177).probabilities[3] == tree.predict_proba(X)[177, 2]
    with pytest.raises(fm.DataError, match="row 178 is not among"):
        fm.explain(tree, X, 178)


@pytest.mark.parametrize("metric", ["minkowski", "canberra"])
def test_the_nearest_cases_come_with_their_raw_values(metric):
    knn = fm.WeightedKNNClassifier(7, metric=metric, feature_weights=None).fit(TABLE, LABELS)
    found = fm.explain(knn, TABLE, 2)
    assert found.missing == ["age"]
    assert [case["row"] for case in found.cases] == knn.kneighbors(TABLE[2:3])[1][0].tolist()
    for case in found.cases:
        age, town, day = TABLE.iloc[case["row"]]
        assert case["outcome"] == LABELS[case["row"]]
        assert case["values"]["age"] == (None if np.isnan(age) else pytest.approx(age))
        assert case["values"]["town"] == (None if pd.isna(town) else town)
        assert abs(case["values"]["day"] - day) < pd.Timedelta(1, "ms")


def test_units_and_members(wine):
    X, y = wine
    found = fm.explain(fm.Committee(voting="soft").fit(X, y), dict(X.iloc[100]))
    assert (found.prediction, found.agreement) == (2, 1)
    for name in ("incnet", "fsm"):
        rule, term = found.members[name].units[0]
        assert (rule.label, term > 0.5) == (2, True)
    assert json.loads(json.dumps(found.to_dict()))["members"]["knn"]["cases"][0]["row"] == 100


def test_a_row_has_the_same_explanation_alone_and_in_a_table():
    model = fm.Committee().fit(TABLE, LABELS)
    together = fm.explain(model, TABLE[:6])
    assert list(map(str, together)) == [str(fm.explain(model, TABLE, i)) for i in range(6)]
    with pytest.raises(fm.DataError, match="infinity, first at row index 3"):
        fm.explain(model, TABLE.assign(age=np.inf), 3)


def test_a_regressor_and_a_new_level():
    model = fm.IncNetRegressor().fit(TABLE[["town"]], np.arange(24) % 6)
    with pytest.warns(fm.DataWarning, match="never saw"):
        found = fm.explain(model, {"town": "z"})
    assert (found.probabilities, found.missing) == (None, ["town"])


def test_an_error_carries_its_row_whatever_the_column_is_called():
    X = pd.DataFrame({"at row index 0": np.arange(8.0)})
    model = fm.Baseline().fit(X, [0, 1] * 4)
    X.iloc[5] = np.inf
    for fail in (lambda: fm.explain(model, X, 5), lambda: fm.evaluate(model, X, [0, 1] * 4)):
        with pytest.raises(fm.DataError, match=r"'at row index 0' .* at row index 5:") as caught:
            fail()
        assert caught.value.row == pickle.loads(pickle.dumps(caught.value)).row == 5


def test_the_strongest_contributions_lead_from_the_base_to_the_answer(wine):
    X, y = wine
    model = fm.BoostedTreesClassifier().fit(X, y)
    found, expected = fm.explain(model, X, 70), fm.contributions(model, X[70:71]).iloc[0]
    strongest = expected.drop("base").abs().nlargest(5).index
    assert found.reasons == [
        {"column": name, "value": X[name].iloc[70], "contribution": expected[name]}
        for name in strongest
    ]
    assert found.total["sum"] == pytest.approx(expected.sum())
    title, *lines, last = str(found).split("\n\n")[1].splitlines()
    assert (title, len(lines)) == ("Contributions to the logit of 2", 7)
    printed = sum(float(line.split()[0]) for line in lines)
    assert printed == pytest.approx(float(last.split()[0]), abs=0.04)


def test_a_committee_has_contributions_and_its_members_have_none():
    found = fm.explain(fm.Committee(voting="soft").fit(TABLE, LABELS), TABLE, 0)
    assert found.total["sum"] == pytest.approx(found.probabilities["young"])
    assert str(found).count("Contributions to the probability of young") == 1


def test_contributions_that_would_take_long_are_left_out():
    X = np.random.default_rng(0).normal(size=(50, 3000))
    found = fm.explain(fm.WeightedKNNRegressor(3, feature_weights=None).fit(X, X[:, 0]), X[:9])
    assert [(each.reasons, each.total, len(each.cases)) for each in found] == [([], None, 3)] * 9


def test_a_date_of_which_only_the_cycles_are_read():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=70)})
    model = fm.SSVTreeRegressor().fit(learn_schema(X).with_cycles_only([0]), X.day.dt.day_of_week)
    assert [(each["column"], each["value"]) for each in fm.explain(model, X, 6).reasons] == [
        ("day", "Sun")
    ]
