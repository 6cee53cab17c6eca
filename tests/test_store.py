import json
import pickle
import runpy
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import fastmine as fm
from fastmine.errors import ForeignModelError
from fastmine.store import contains_rows, load, save
from fastmine.store.models import saved_classes

pytestmark = pytest.mark.filterwarnings("ignore:.*contains training rows")

SAVED = Path(__file__).parent / "saved"
EXAMPLES = runpy.run_path(str(SAVED / "examples.py"))
MODELS, answers, table = EXAMPLES["MODELS"], EXAMPLES["answers"], EXAMPLES["table"]
fitted = cache(EXAMPLES["fitted"])
X, LABELS, TARGETS = table()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastmine"


@pytest.fixture
def reopened(path):
    def reopen(model):
        save(model, path)
        return load(path)

    return reopen


def assert_same(a, b):
    if hasattr(a, "get_params"):
        assert type(a) is type(b)
        assert_same(a.get_params(deep=False), b.get_params(deep=False))
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, list | tuple):
        assert type(a) is type(b)
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, np.ndarray) and a.dtype.names:
        assert_same(*([each[name] for name in a.dtype.names] for each in (a, b)))
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    elif isinstance(a, pd.Series):
        assert a.equals(b)
    elif isinstance(a, fm.FuzzyRuleSet):
        assert list(a) == list(b)
    else:
        assert repr(a) == repr(b)


def public(model):
    """What the manual offers: attributes that are not the kernels' own records."""
    inner = (
        "schema_ coder_ index_ target_ learner_ nodes_ tiled_ forest_ anchors_ partition_ warm_up_"
    )
    inner += " oob_rows_ oob_answers_"  # are about the training rows, which a file leaves out
    names = (n for n in dir(model) if n.endswith("_") and n[0] != "_" and n not in inner.split())
    return {name: getattr(model, name) for name in names}


def kept(name):
    return min(SAVED.glob(f"format*/{name}.fastmine"))


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_same_model(name, reopened):
    model = fitted(name)
    loaded = reopened(model)
    assert_same(answers(name, model), answers(name, loaded))
    assert_same(model, loaded)
    assert_same(public(model), public(loaded))
    assert_same(vars(replace(model.schema_)), vars(replace(loaded.schema_)))  # without caches
    assert_same(answers(name, model), answers(name, pickle.loads(pickle.dumps(loaded))))


@pytest.mark.parametrize("file", sorted(SAVED.glob("*/*.fastmine")), ids=lambda file: file.stem)
def test_files_that_were_kept_still_answer_the_same(file, simd):
    found = answers(file.stem, load(file))
    for method, expected in json.loads(file.with_suffix(".json").read_text()).items():
        if isinstance(expected[0], str):
            assert found[method].tolist() == expected
        else:  # a row is placed on a map by descent, which rounding steers
            tolerance = 0.02 if method == "transform" else 1e-4
            np.testing.assert_allclose(found[method], expected, atol=tolerance)


def test_every_estimator_has_a_codec_and_a_kept_file():
    exported = {each for name in fm.__all__ if hasattr(each := getattr(fm, name), "fit")}
    assert exported == set(saved_classes().values())
    assert exported == {type(load(kept(name))) for name in MODELS}


@pytest.mark.parametrize("name", ["tree_oblique", "tree_simplified"])
def test_the_kept_files_have_weighted_sums(name):
    assert " * " in str(load(kept(name)).rules_)


def test_the_same_model_gives_the_same_file(path, reopened):
    loaded = reopened(fitted("committee"))
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "pair",
    [
        (-1, 2**40),
        (False, True),
        ("$array", "żółć\udc80"),
        (date(2020, 1, 1), date(2021, 1, 1)),
        (datetime(2020, 1, 1, 3, tzinfo=UTC), datetime(2021, 1, 1, 0, 0, 0, 5, tzinfo=UTC)),
        (pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-01 03:00:00.000001")),
        (np.datetime64("2020-01-01"), np.datetime64("2021-01-01")),
        (time(1), time(2)),
        (timedelta(1), timedelta(2, 3, 4)),
        (pd.Interval(0, 1.5), pd.Interval(1.5, np.inf)),
        (pd.Period("2020-01"), pd.Period("2020-02")),
        (Decimal("1.0"), Decimal(2)),
        (UUID(int=1), UUID(int=2)),
        (b"a", b"\xff"),
    ],
    ids=lambda pair: type(pair[0]).__name__,
)
def test_labels_and_levels_come_back_as_given(pair, reopened):
    y = pd.Series(list(pair) * 10, dtype=object)
    frame = pd.DataFrame({"own": y})
    model = fm.SSVTreeClassifier(categorical_features=["own"], costs={pair: 2}).fit(frame, y)
    loaded = reopened(model)
    assert model.n_leaves_ == 2
    assert_same(model.schema_.levels, loaded.schema_.levels)
    assert_same(model.costs, loaded.costs)
    assert_same(model.predict(frame).tolist(), loaded.predict(frame).tolist())


@pytest.mark.parametrize("dtype", ["u1", ">i4", "f4", "?", "U3", "M8[D]", "T"])
def test_an_array_of_labels_keeps_its_values(dtype, reopened):
    y, rows = (np.arange(20) % 2).astype(dtype), np.arange(20.0)[:, None] % 2
    loaded = reopened(fm.Baseline().fit(rows, y))
    assert loaded.predict(rows).tolist() == y.tolist()
    assert not hasattr(loaded, "feature_names_in_")


def test_a_label_of_an_unknown_class_is_refused(path):
    y = [frozenset("a"), frozenset("b")] * 30
    with pytest.raises(fm.DataError, match="cannot hold frozenset"):
        save(fm.Baseline().fit(X, pd.Series(y)), path)


AWKWARD = {
    "one row": X[:1],
    "symbols": X[["colour"]],
    "constant": X[["size"]] * 0,
    "blank": X.assign(blank=np.nan, code=[f"id{i}" for i in range(len(X))]),
    "extreme": X.assign(size=X["size"] * 1e300, depth=X["depth"] * 1e-300),
    "float32": X[["size", "gappy"]].to_numpy(np.float32),
}


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_models_of_awkward_tables_save(case, reopened):
    rows = AWKWARD[case]
    for name in [
        "tree_simplified",
        "knn",
        "incnet",
        "incnet_regressor",
        "fsm_triangular",
        "forest",
        "mds",
    ]:
        y = (TARGETS if name.endswith("regressor") else LABELS)[: len(rows)]
        model, method = MODELS[name](), "transform" if name == "mds" else "predict"
        model.set_params(**{"costs": None} if "costs" in model.get_params() else {}).fit(rows, y)
        assert_same(getattr(model, method)(rows), getattr(reopened(model), method)(rows))


@pytest.mark.parametrize("kind", [fm.IncNetClassifier, fm.IncNetRegressor])
@pytest.mark.parametrize("stop", [100, 1100])
def test_a_stream_goes_on_as_if_it_had_not_stopped(kind, stop, reopened):
    rows, labels, targets = table(1300)
    rows["late"] = np.where(rows.index < 150, np.nan, rows["size"])
    rows.loc[1200:, "colour"] = "black"
    y, model = labels if kind is fm.IncNetClassifier else targets, kind(max_units=4)
    model.partial_fit(rows[:60], y[:60]).partial_fit(rows[60:stop], y[60:stop])
    assert contains_rows(model) == (stop < 1000)
    loaded = reopened(model)
    for each in (model, loaded):
        for part in (slice(stop, stop + 10), slice(stop + 10, None)):
            each.partial_fit(rows[part], y[part])
    assert_same(public(model), public(loaded))
    assert_same(model.predict(rows), reopened(loaded).predict(rows))


@pytest.mark.parametrize("name", MODELS)
def test_saving_says_when_the_file_holds_training_rows(name, path):
    holds = name.startswith("knn") or name in ("committee", "mds", "incnet_stream")
    model = fitted(name)
    with warnings.catch_warnings(record=True, action="always") as caught:
        save(model, path)
    assert [each.category for each in caught] == [fm.DataWarning] * holds
    assert contains_rows(model) == holds


def test_a_parameter_that_no_file_can_hold_takes_its_default(reopened):
    generator = np.random.Generator(np.random.MT19937(0))
    members = [
        ("a", fm.SSVTreeClassifier(cv=KFold(3))),
        ("b", fm.IncNetClassifier(random_state=generator)),
    ]
    model = fm.Committee(members).fit(X, LABELS)
    with pytest.warns(fm.DataWarning, match="cv is a KFold.*cv=5|random_state is a Gen") as caught:
        loaded = reopened(model)
    assert len(caught) == 2
    assert (loaded.get_params()["a__cv"], loaded.get_params()["b__random_state"]) == (5, 0)
    assert_same(model.predict_proba(X), loaded.predict_proba(X))


def test_parameters_in_pandas_containers_mean_the_same(reopened):
    weights = pd.Series({"depth": 3.0, "size": 0.5})
    model = fm.WeightedKNNClassifier(feature_weights=weights, categorical_features=X.columns[2:3])
    loaded = reopened(model.fit(X, LABELS))
    assert_same(model.predict_proba(X), clone(loaded).fit(X, LABELS).predict_proba(X))


def test_frozen_members_and_members_with_their_own_columns_save(reopened):
    frozen = FrozenEstimator(fm.WeightedKNNClassifier().fit(X[["depth"]], LABELS))
    own = fm.SSVTreeClassifier(categorical_features=["gappy"])
    model = fm.Committee([("old", frozen), ("own", own)]).fit(X, LABELS)
    loaded = reopened(model)
    assert contains_rows(loaded)
    assert_same(model.predict_proba(X), loaded.predict_proba(X))
    assert_same(model.predict_proba(X), clone(loaded).fit(X, LABELS).predict_proba(X))


def test_one_tree_of_a_forest_saves(reopened):
    tree = fitted("forest").estimators_[2]
    assert_same(tree.predict_proba(X), reopened(tree).predict_proba(X))


def test_what_cannot_be_saved_is_refused_and_the_old_file_stays(path):
    class Own(fm.Baseline):
        pass

    inner = fm.Committee([("ours", fm.Baseline()), ("bayes", GaussianNB())])
    path.write_text("old")
    for model, message in [
        (fm.SSVTreeClassifier(), "SSVTreeClassifier is not fitted"),
        (fm.Committee([("inner", inner)]).fit(X, LABELS), "member 'bayes', a GaussianNB, cannot"),
        (fm.KClassifier(GaussianNB()).fit(X, LABELS), "a GaussianNB, cannot be saved"),
        (GaussianNB().fit(X[["size"]], LABELS), "the GaussianNB cannot be saved"),
        (Own().fit(X, LABELS), "the Own cannot be saved"),
        (fm.Baseline().fit(X, LABELS).set_params(n_threads=0), "would not load.*n_threads"),
    ]:
        with pytest.raises(fm.DataError, match=message) as caught:
            save(model, path)
        assert (caught.type is ForeignModelError) == ("cannot" in message)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    save(fitted("tree"), "~/tree")
    assert load("~/tree").rules_ == load(tmp_path / "tree").rules_


def test_rectangles_over_many_levels_are_right_on_most_of_their_rows():
    assert all(
        2 * rule.correct >= rule.covered for rule in fitted("fsm_rectangular_written").rules_
    )
