import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

import fastmine as fm
from fastmine import plot
from fastmine.data.labels import encode_labels
from fastmine.data.schema import learn_schema
from fastmine.plot import style
from fastmine.plot.regions import Plane
from fastmine.plot.variables import Columns

PAIR = ["flavanoids", "proline"]


def axes():
    return Figure(style.SIZE, layout="constrained").subplots()


def words(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_a_histogram_counts_every_row_by_class(wine):
    X, y = wine
    for given in ((X, y), (learn_schema(X), encode_labels(y, len(y)))):
        ax = plot.histogram(*given, "proline", ax=axes())
        for patch, (_, own) in zip(ax.patches, X.proline.groupby(y), strict=True):
            counts, edges, _ = patch.get_data()
            assert_array_equal(counts, np.histogram(own, edges)[0])
            assert counts.sum() == len(own)


def test_a_categorical_histogram_has_bars_for_rare_levels_and_missing_values():
    X = pd.DataFrame({"town": [f"t{i:02}" for i in range(25)] + ["t24"] * 5 + [None] * 3})
    ax = plot.histogram(X, None, 0, ax=axes())
    heights = dict(zip(names(ax.xaxis), (bar.get_height() for bar in ax.patches), strict=True))
    assert (heights["t24"], heights["(other)"], heights["(missing)"]) == (6, 5, 3)


def test_a_rare_class_gets_a_band_and_far_or_missing_values_a_remark():
    X = np.random.default_rng(0).normal(size=(10_000, 1))
    X[-1], X[-3:-1] = 1e9, np.nan
    ax = plot.histogram(X, np.arange(10_000) < 10, 0, ax=axes())
    assert names(ax.yaxis) == ["False (9,990)", "True (10)"]
    assert ax.dataLim.width < 20
    assert "not drawn: 2 rows. Far out, and drawn at the edge: 1 value." in words(ax)


def test_a_numeric_target_is_cut_into_quarters():
    ax = plot.histogram(X := np.arange(101.0)[:, None], X[:, 0], 0, ax=axes())
    assert names(ax.yaxis) == ["0 to 25 (26)", "25 to 50 (25)", "50 to 75 (25)", "75 to 100 (25)"]


def test_a_3d_histogram_takes_the_place_of_flat_axes(wine):
    left, right = Figure().subplots(1, 2)
    ax = plot.histogram_3d(*wine, "hue", ax=right)
    assert (ax.name, left.figure.axes, len(ax.collections)) == ("3d", [left, ax], 3)
    assert ax.get_subplotspec().colspan == range(1, 2)


def test_boxes_span_the_quartiles(wine):
    X, y = wine
    ax = plot.boxes(X, y, "ash", ax=axes())
    expected = X.ash.groupby(y).quantile([0.25, 0.75]).unstack()
    assert_allclose([box.get_bbox().intervalx for box in ax.patches], expected)


def test_projections_hold_the_rows(wine):
    X, y = wine
    ax = plot.projection(X, y, PAIR, ax=axes())
    panel = plot.projection_matrix(X, y, PAIR, ax=axes()).child_axes[1]
    for each in (ax, panel):
        for dots, (_, own) in zip(each.collections, X[PAIR].groupby(y), strict=True):
            assert sorted(dots.get_offsets().tolist()) == sorted(own.to_numpy().tolist())


def test_the_matrix_picks_the_informative_columns():
    X = np.random.default_rng(0).normal(size=(2000, 12))
    ax = plot.projection_matrix(X, X[:, [3, 6, 7, 11]].sum(axis=1) > 0, ax=axes())
    assert {panel.get_xlabel() for panel in ax.child_axes[-4:]} == {"x3", "x6", "x7", "x11"}


@pytest.mark.parametrize(
    "model",
    [
        fm.SSVTreeClassifier(),
        fm.SSVTreeClassifier(splits="oblique"),
        fm.SSVTreeClassifier(simplify=True),
        fm.FSMClassifier(membership="rectangular"),
        fm.FSMClassifier(),
        fm.IncNetClassifier(),
        DecisionTreeClassifier(max_depth=3, random_state=0),
    ],
    ids=repr,
)
def test_the_colour_of_a_cell_is_the_prediction_at_the_medians(wine, model):
    X, y = wine
    ax = plot.borders(model.fit(X, y), X, y, PAIR, ax=axes())
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    centres = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    cells = np.random.default_rng(0).permutation(len(centres))[:3000]
    rows = pd.DataFrame([X.median()] * len(cells))
    rows[PAIR] = centres[cells]
    tints = np.array([style.pale(colour, 0.28) for colour in style.COLOURS])
    right = np.isclose(mesh.get_array().reshape(-1, 3)[cells], tints[model.predict(rows) - 1])
    assert right.mean() > 0.999
    assert "other 11 columns are held at their median" in words(ax)


def test_a_trees_borders_lie_on_its_thresholds():
    X = np.c_[np.arange(100.0), np.arange(100) % 7]
    model = fm.SSVTreeClassifier().fit(X, y := X[:, 0] > 41)
    line = plot.borders(model, X, y, (0, 1), ax=axes()).collections[1].get_paths()[0].vertices
    assert_array_equal(line[:2, 0], model.tree_.router.nodes["threshold"][0])


def test_borders_on_a_categorical_column_cover_each_level_and_missing_values():
    X = pd.DataFrame({"s": ["a", "b", None] * 40, "x": np.arange(120.0), "t": ["u", "v"] * 60})
    model = fm.FSMClassifier().fit(X, X.s.fillna("missing"))
    table = model.schema_.encode(X)
    regions = Plane(model, table, *Columns(table).pair(["s", "x"])).regions((0, 2), (0, 119))
    assert (model.classes_[regions.predictions] == ["a", "b", "missing"]).all()


def colours_under(ax, xs, ys):
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    rows = np.searchsorted(corners[:, 0, 1], ys, "right") - 1
    columns = np.searchsorted(corners[0, :, 0], xs, "right") - 1
    return mesh.get_array()[rows, columns]


@pytest.mark.parametrize(
    "model",
    [fm.SSVTreeClassifier(), fm.FSMClassifier(membership="rectangular"), fm.FSMClassifier()],
    ids=repr,
)
@pytest.mark.parametrize(
    ("step", "part", "last"), [("37h", "weekday", 4), ("2h", "hour", 17), ("11D", "month", 9)]
)
def test_borders_follow_the_cycles_of_a_date(model, step, part, last):
    X = pd.DataFrame({"d": pd.date_range("2020", periods=300, freq=step), "s": ["a", "b"] * 150})
    y = (getattr(X.d.dt, part.replace("weekday", "day_of_week")) > last) & (X.s == "a")
    assert model.fit(X, y).score(X, y) == 1
    ax = plot.borders(model, X, y, ("d", "s"), ax=axes())
    tints = np.array([style.pale(colour, 0.28) for colour in style.COLOURS])
    assert_allclose(colours_under(ax, date2num(X.d) + 1e-6, X.s == "b"), tints[y.astype(int)])
    assert "The other" not in words(ax)


def test_borders_name_a_cycle_that_is_too_fine_to_draw():
    X = pd.DataFrame({"d": pd.date_range("2020", periods=300, freq="37h"), "s": ["a", "b"] * 150})
    X["x"] = np.arange(300) % 11
    model = fm.SSVTreeClassifier().fit(X, y := X.d.dt.hour > 17)
    text = words(plot.borders(model, X, y, ("d", "s"), ax=axes()))
    assert "The other column is held at its median," in text
    assert "Too fine to draw: d.hour." in text


@pytest.mark.parametrize("membership", ["gaussian", "rectangular"])
def test_an_ordered_categorical_keeps_its_order_and_its_levels(membership):
    order = ["low", "mid", "high", "top"]
    X = pd.DataFrame({"g": pd.Categorical.from_codes([3, 0, 0, 2, 1] * 20, order, ordered=True)})
    X["x"], y = np.arange(100) % 7, X.g > "mid"
    ax = plot.histogram(X, None, "g", ax=axes())
    assert names(ax.xaxis) == order
    assert [bar.get_height() for bar in ax.patches] == [40, 20, 20, 20]
    assert names(plot.projection(X, y, ("x", "g"), ax=axes()).yaxis) == order
    ax = plot.memberships(fm.FSMClassifier(membership=membership).fit(X, y), "g", ax=axes())
    assert names(ax.xaxis) == order
    low, _, _, top = (abs(bar.get_height()) for bar in ax.patches[:4])
    assert abs(low - top) > 0.5


def test_a_code_for_missing_values_is_not_drawn():
    X = pd.DataFrame({"x": np.r_[np.linspace(-2, 2, 90), [-9999] * 10]})
    with pytest.warns(fm.DataWarning, match="column 'x' has -9999 in 10 rows"):
        ax = plot.histogram(X, None, "x", ax=axes())
    assert ax.dataLim.width == pytest.approx(4)
    assert words(ax) == "Missing, and not drawn: 10 rows."
    assert X.x.min() == -9999


@pytest.mark.parametrize("labelled", [True, False])
def test_a_regressor_is_shaded(labelled):
    X = np.random.default_rng(0).random((200, 2))
    model = LinearRegression().fit(X, X[:, 0])
    ax = plot.borders(model, X, X[:, 0] if labelled else None, (0, 1), ax=axes())
    green = ax.collections[0].get_array()[..., 1]
    assert (np.diff(green, axis=1) >= 0).all()
    assert green[0, -1] - green[0, 0] > 0.8


def test_a_small_tree_is_whole(wine):
    model = fm.SSVTreeClassifier().fit(*wine)
    text = words(plot.tree(model, ax=axes()))
    assert all(f"{rule.label} {rule.correct}/{rule.covered}" in text for rule in model.rules_)
    assert str(model.tree_.condition(0, True)) in text
    assert "Cut" not in text


def test_a_large_tree_is_cut_and_loses_no_rows(dataset):
    X, y = dataset("letter")
    model = fm.SSVTreeClassifier(pruning=None).fit(X[:900], y[:900])
    ax = plot.tree(model, max_depth=2, ax=axes())
    assert sum(int(text.get_text().split("/")[1]) for text in ax.texts[:4]) == 900
    assert "Cut at depth 2" in words(ax)
    assert "Cut at depth 4" in words(plot.tree(model, ax=axes()))


def test_membership_functions_are_those_of_the_rules(wine):
    X, y = wine
    model = fm.FSMClassifier().fit(X[PAIR], y)
    rule = model.rules_[0]
    (about,) = (each for each in rule.conditions if each.column == "proline")
    places, tops = plot.memberships(model, "proline", ax=axes()).lines[0].get_data()
    grades = np.interp([about.centre, about.centre + about.width], places, tops / tops.min())
    assert_allclose(grades, [1, 0.5], atol=0.01)


def test_crisp_memberships_are_steps():
    X = pd.DataFrame({"x": np.arange(90.0), "s": ["a", "b", "c"] * 30, "idle": 0})
    model = fm.FSMClassifier(membership="rectangular").fit(X, (X.x > 29) & (X.s != "b"))
    assert set(plot.memberships(model, "x", ax=axes()).lines[0].get_ydata() % 1 > 0) == {0, 1}
    a, b, c = (bar.get_height() for bar in plot.memberships(model, "s", ax=axes()).patches[:3])
    assert a == c != b
    with pytest.raises(fm.DataError, match="no rule grades the values of column 'idle'"):
        plot.memberships(model, "idle")


def test_contributions_step_from_the_base_to_the_answer():
    row = pd.Series([*np.arange(16.0) * (-1) ** np.arange(16), 100], [*"abcdefghijklmnop", "base"])
    ax = plot.contributions(row, ax=axes())
    assert [bar.get_width() for bar in ax.patches] == [*row.iloc[15:3:-1], -2]
    assert (ax.patches[0].get_x(), ax.patches[-1].get_x() - 2) == (100, row.sum())
    assert ax.get_yticklabels()[-1].get_text() == "3 other columns"
    with pytest.raises(TypeError, match="takes one row"):
        plot.contributions(row.to_frame().T)


def test_feature_weights_come_greatest_first(wine):
    X, y = wine
    model = fm.WeightedKNNClassifier(feature_weights=np.arange(13.0)).fit(X, y)
    ax = plot.feature_weights(model, ax=axes())
    assert names(ax.yaxis) == list(X.columns[:0:-1])
    assert_allclose([bar.get_width() for bar in ax.patches], model.feature_weights_[:0:-1])
    assert words(ax) == "Not used: 1 column."


def test_long_names_keep_the_ends_that_tell_them_apart():
    names = [f"How much do you agree with statement\x1b {i}" for i in (1, 2)]
    assert style.labels_of(names) == [f"How much do you ag…atement {i}" for i in (1, 2)]


def test_a_letter_that_the_font_lacks_comes_from_another(wine):
    X, y = wine
    # Of the fonts that come with matplotlib, only STIX has this script letter.
    ax = plot.boxes(X, y.map({1: "\U0001d49c", 2: "é", 3: "c"}), "proline", ax=axes())
    ax.figure.savefig(io.BytesIO())
    assert [len(label.get_fontfamily()) for label in ax.get_yticklabels()] == [1, 1, 2]


def test_a_colour_bar_borrows_letters_too(wine):
    X, _ = wine
    ax = plot.projection(X, X.hue.rename("\U0001d49c"), PAIR, ax=axes())
    assert len(ax.figure.axes[1].yaxis.label.get_fontfamily()) == 2


def test_a_legend_of_many_long_names_leaves_the_axes_room():
    y = [f"a rather long name of the class number {i}" for i in range(50)]
    ax = plot.projection(np.random.default_rng(0).normal(size=(50, 2)), y, (0, 1), ax=axes())
    ax.figure.draw_without_rendering()
    assert ax.get_position().width > 0.5


def test_the_names_of_many_classes_do_not_cover_each_other():
    y = np.arange(200) % 10
    X = np.c_[np.minimum(y, 2), np.minimum(y, 2)] * 100.5
    ax = plot.projection(X, y, (0, 1), ax=axes())
    assert words(ax) == "0 1 2"


def test_the_confusion_matrix_has_true_classes_in_rows(wine):
    result = fm.evaluate(fm.Baseline("constant"), *wine, cv=3, n_jobs=1)
    ax = plot.confusion(result, ax=axes())
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(1, 0): "59", (1, 1): "71", (1, 2): "48"}


def test_compared_losses_are_positive_and_ranked(wine):
    X, _ = wine
    models = {"knn": fm.WeightedKNNRegressor()}
    found = fm.compare(models, X.drop(columns="hue"), X.hue, cv=3, n_jobs=1)
    ax = plot.comparison(found, ax=axes())
    bars = sorted(
        (s for each in ax.collections for s in each.get_segments()), key=lambda s: s[0, 1]
    )
    assert names(ax.yaxis) == found.ranking
    assert_allclose(np.array(bars)[..., 0], -found.table[["low", "high"]])


def test_the_complexity_curve_has_both_errors(wine):
    curve = fm.complexity_curve(fm.SSVTreeClassifier(), *wine, values=[1, 3, 9], cv=3, n_jobs=1)
    ax = plot.complexity_curve(curve, ax=axes())
    assert_allclose([line.get_ydata() for line in ax.lines], [curve.test_error, curve.train_error])
    assert names(ax.xaxis) == ["1", "3", "9"]


def test_every_figure_renders_awkward_names_on_axes_of_its_own():
    odd, generator = r"$\nosuch$", np.random.default_rng(0)
    X = pd.DataFrame({odd: generator.choice([odd, "b", None], 90), "same": 1.0})
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.r_[np.nan, 1:90], "D")
    y = X[odd].fillna("_hidden")
    tree = fm.SSVTreeClassifier().fit(X, y)
    compared = fm.compare({odd: tree}, X, y, cv=3, n_jobs=1)
    calls = [
        (plot.histogram, X, y, odd),
        (plot.histogram, X, y, "same"),
        (plot.histogram_3d, X, y, "day"),
        (plot.boxes, X, y, "day"),
        (plot.projection, X, y, ("day", "same")),
        (plot.projection_matrix, X, y),
        (plot.borders, tree, X, None, (odd, "day")),
        (plot.tree, tree),
        (plot.tree, fm.SSVTreeClassifier().fit(X[["same"]], [odd] * 89 + ["b"])),
        (plot.memberships, fm.IncNetClassifier().fit(X, y), odd),
        (plot.feature_weights, tree),
        (plot.confusion, compared.evaluations[odd]),
        (plot.comparison, compared),
    ]
    for function, *arguments in calls:
        figure = function(*arguments).figure
        figure.savefig(picture := io.StringIO(), format="svg")
        pyplot.close(figure)
        assert "nosuch" in picture.getvalue(), function


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: plot.histogram(X, y, "nosuch"), "'nosuch' is not among the columns"),
        (lambda X, y: plot.histogram(X, y[:9], 0), "y has 9 values for 178 rows"),
        (lambda X, y: plot.histogram(X.assign(hue=np.nan), y, "hue"), "'hue' is empty"),
        (lambda X, y: plot.histogram(X.assign(hue=np.inf), y, "hue"), "'hue' holds infinity"),
        (lambda X, y: plot.boxes(X.assign(hue="red"), y, "hue"), "'hue' is categorical"),
        (lambda X, y: plot.projection(X, y, "hue"), "must be two names"),
        (lambda X, y: plot.projection(X, y, (0, "alcohol")), "names 'alcohol' twice"),
        (lambda X, y: plot.projection_matrix(X, y, X.columns), "must be 2 to 8 names"),
        (lambda X, y: plot.borders(fm.FSMClassifier(), X, y, PAIR), "not fitted"),
        (lambda X, y: plot.tree(fm.SSVTreeClassifier()), "takes a fitted SSVTreeClassifier"),
        (lambda X, y: plot.feature_weights(fm.MDS()), "feature_importances_"),
    ],
)
def test_mistakes_are_named(wine, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*wine)
