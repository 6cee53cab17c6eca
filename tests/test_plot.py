import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from scipy.stats import zscore

import fastmine as fm


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_map_has_every_row_its_classes_and_its_outliers(wine, ax):
    X, y = wine
    model = fm.MDS().fit(X)
    assert fm.plot.map(model, y, ax=ax) is ax
    for dots, label in zip(ax.collections, (1, 2, 3), strict=True):
        assert sorted(dots.get_offsets().tolist()) == sorted(model.embedding_[y == label].tolist())
    assert_allclose(ax.lines[0].get_xydata(), model.embedding_[model.outliers_[:10]])
    assert ax.texts[0].get_text() == str(model.point_stress_.argmax())


def test_labels_stay_text(wine, ax):
    X, y = wine
    labels = y.map({1: r"$\nosuch$", 2: "_hidden", 3: None})
    fm.plot.map(fm.MDS(1).fit(X), labels, ax=ax).figure.savefig(io.BytesIO())
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[:3] == ["no label", r"\$\nosuch\$", "_hidden"]


def test_a_numeric_target_gets_a_colour_bar(wine, ax):
    X, _ = wine
    fm.plot.map(fm.MDS().fit(X), X.hue, ax=ax)
    assert ax.figure.axes[1].get_ylabel() == "hue"


def test_a_large_map_keeps_its_rare_class_and_its_far_rows_in_sight(ax):
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    X[0] = 1000
    fm.plot.map(fm.MDS(scale=None).fit(X), np.arange(40_000) < 50, ax=ax)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [19_975, 50]
    assert "Far out, and drawn at the edge" in ax.texts[-1].get_text().replace("\n", " ")
    assert ax.dataLim.width < 20


def test_a_shepard_diagram_has_every_pair(wine, ax):
    X, _ = wine
    model = fm.MDS().fit(X)
    dots = fm.plot.shepard(model, X, ax=ax).collections[0].get_offsets()
    assert_allclose(dots, np.c_[pdist(zscore(X)), pdist(model.embedding_)])


def test_dates_colour_a_map_by_year(wine, ax):
    days = np.datetime64("2020-01-01") + np.linspace(0, 731, 178).astype("m8[D]")
    fm.plot.map(fm.MDS().fit(wine[0]), days, ax=ax)
    assert_allclose(ax.figure.axes[1].get_ylim(), (2020, 2022), atol=0.01)
