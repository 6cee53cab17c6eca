import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import fastmine as fm
from fastmine.plot import maps
from fastmine.project.map import draw_map
from fastmine.project.problem import pose


@pytest.fixture
def draw(monkeypatch):
    """`draw(frame, importances)` is the map's facts, with what its picture was drawn from."""
    drawn, draw_rows = {}, maps.draw_rows

    def record(ax, points, y, **look):
        drawn.update(look, points=points, y=y.values)
        draw_rows(ax, points, y, **look)

    def run(frame, importances):
        png, facts = draw_map(pose(frame, keep=list(frame)[:-1]), 0, False, importances)
        assert Image.open(io.BytesIO(png)).size == (960, 720)
        return facts | drawn

    monkeypatch.setattr(maps, "draw_rows", record)
    return run


def noise(n_rows, n_columns):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return pd.DataFrame(values).add_prefix("c")


def explained(found):
    """The share of the target's variance that a plane over the map explains."""
    plane = np.column_stack([found["points"], np.ones(len(found["y"]))])
    return 1 - np.linalg.lstsq(plane, found["y"])[1][0] / len(plane) / found["y"].var()


def test_columns_count_by_their_importance(draw):
    frame = noise(600, 30).assign(y=lambda frame: frame.c7)
    weighted, alike = draw(frame, {"c7": 2.0, "c1": 0.1}), draw(frame, {})
    assert (weighted["weighted"], alike["weighted"]) == (True, False)
    assert "importance" in weighted["title"]
    assert "importance" not in alike["title"]
    assert explained(weighted) > 0.9 > 0.4 > explained(alike)
    assert [text for text, _ in weighted["landmarks"]][:2] == ["high c7", "low c7"]


def test_one_column_that_matters_makes_no_line(draw):
    found = draw(noise(300, 5).assign(y=lambda frame: frame.c2), {"c2": np.inf})
    across, up = found["points"].std(axis=0)
    assert across / 4 < up < across
    assert explained(found) > 0.9


def test_levels_lie_at_their_means_without_giving_the_target_away(draw):
    frame, codes = noise(2000, 2), np.random.default_rng(1).integers(500, size=2000)
    frame = frame.assign(town=[f"town {code}" for code in codes])
    importances = {"town": 1.0, "c0": 0.5}
    assert explained(draw(frame.assign(y=np.sin(codes) + frame.c1 / 10), importances)) > 0.8
    assert explained(draw(frame.assign(y=frame.c1), importances)) < 0.02


def test_rings_are_for_rows_far_from_all_others_in_the_columns_that_matter(draw):
    frame = pd.DataFrame(np.random.default_rng(0).random((20_000, 4)), columns=[*"abcy"])
    frame.loc[12_345, "a"] = frame.loc[77, "c"] = 9
    frame.loc[1000:1400, "b"] += 9  # far out, but in company
    found = draw(frame, {"a": 1.0, "b": 1.0})
    assert found["outliers"] == [12_345]
    assert found["rows"] < 3000
    ((place, label),) = found["rings"].items()
    gaps = np.sort(np.linalg.norm(found["points"] - found["points"][place], axis=1))
    assert label == "12345"
    assert gaps[1] > np.ptp(found["points"]) / 10


@pytest.mark.filterwarnings("ignore::fastmine.errors.DataWarning")
@pytest.mark.parametrize("n_rows", [4, 300])
@pytest.mark.parametrize("name", ["huge", "flag", "sparse", "day", "constant", None])
def test_any_one_column_makes_a_map(draw, name, n_rows):
    i = np.arange(n_rows)
    columns = {
        "huge": np.where(i == 1, 1e300, i * 1e-20),
        "flag": np.where(i % 3, "$x$", None),
        "sparse": np.where(i < 2, i, np.nan),
        "day": np.datetime64("2020-01-01") + (i * 37 % 400).astype("m8[D]"),
        "constant": 1,
    }
    found = draw(pd.DataFrame(columns | {"y": i % 2}), {name: 1.0} if name else {})
    assert found["rows"] == n_rows
    assert np.isfinite(found["points"]).all()


def test_a_long_tail_does_not_take_all_colours():
    X, ax = noise(400, 2), Figure().subplots()
    fm.plot.map(fm.MDS().fit(X), np.exp(3 * X.c0), ax=ax)
    _, counts = np.unique(ax.collections[0].get_facecolors(), axis=0, return_counts=True)
    assert len(counts) == 8
    assert np.ptp(counts) <= 2


def test_a_rare_class_lies_on_top_and_is_larger():
    X, ax = noise(3000, 2), Figure().subplots()
    fm.plot.map(fm.MDS().fit(X), X.c0 < 1.5, ax=ax)
    rare, common = ax.collections
    assert rare.get_zorder() > common.get_zorder()
    assert rare.get_sizes() > common.get_sizes()
