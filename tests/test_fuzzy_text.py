import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastmine as fm
from fastmine.rules.fuzzy import About, Extent, Graded
from fastmine.rules.rule import Rule

EVEN = Extent(0, 100, 50, 29)


@pytest.mark.parametrize(
    ("centre", "width", "extent", "text"),
    [
        (50, 20, EVEN, "about 50 +- 20"),
        (-30, 40, EVEN, "small (0.68 at 0, 0.34 at 20)"),
        (90, 30, EVEN, "large (1 at 90, 0.5 at 60)"),
        (0, 200, EVEN, "small (1 at 0, 0.84 at 100)"),
        (45, 50, EVEN, "about 45 (0.57 at 0, 0.5 at 95)"),
        (50, 500, EVEN, "any (0.99 to 1)"),
        (0.6, 0.3, Extent(0, 1, 0.2, 0.4), "large (0.29 at 1, 0.062 at 0)"),
        (45, 50, Extent(0, 100, 10, 5), "about 45 (0.57 at 0, 0.5 at 95)"),
        (45, 60, Extent(0, 100, 10, 5), "large (1 at 45, 0.68 at 0)"),
        (-1, 1, Extent(1 / 7, 9, 4, 2), "small (0.4 at 0.2, 0.2 at 0.5)"),
    ],
)
def test_a_condition_is_worded_by_what_it_does_to_the_data(centre, width, extent, text):
    assert str(About("x", centre, width, extent=extent)) == f"x {text}"


def test_dates_and_ordered_levels_keep_their_names():
    dated = About("x", -30, 40, dates=True, extent=EVEN)
    assert str(dated) == "x small (0.68 at 1970-01-01, 0.34 at 1970-01-21)"
    ordered = About("x", 3, 1, order=("S", "M", "L"), extent=Extent(0, 2, 1, 0.8))
    assert str(ordered) == "x large (0.5 at L, 0.062 at M)"


def test_the_best_and_the_worst_levels_are_shown():
    grades = dict(zip("abcdefgh", np.linspace(1, 0.3, 8), strict=True))
    text = "c is {a 1, b 0.9, c 0.8, 3 more, g 0.4, h 0.3}"
    assert str(Graded("c", grades, 1, 1, shows_missing=False)) == text


def test_conditions_that_hardly_vary_are_only_counted():
    flat = About("x", 50, 500, extent=EVEN), Graded("c", {"a": 1, "b": 0.95}, 0, 0, False)
    rule = Rule((*flat, About("z", 50, 20, extent=EVEN)), None, weight=2)
    assert str(rule) == "if z about 50 +- 20 and 2 weaker then [+2]"
    assert str(Rule(flat, None, weight=2)) == "if 2 weak then [+2]"


@pytest.mark.parametrize(
    "model",
    [
        fm.IncNetClassifier(),
        fm.IncNetClassifier(transfer="bicentral"),
        fm.FSMClassifier(),
        fm.FSMClassifier(membership="trapezoidal"),
    ],
)
def test_text_and_pictures_stay_within_the_data(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": 1000 + rng.exponential(500, 600), "flag": rng.integers(2, size=600)})
    rules = model.fit(X, X.area + 300 * X.flag + rng.normal(0, 200, 600) > 1500).rules_
    texts = [str(c) for rule in rules for c in rule.conditions if c.column == "area"]
    values = [float(x) for text in texts for x in re.findall(r"(?:at|about) ([-\d.]+)", text)]
    assert any(" small (" in text for text in texts)
    assert X.area.min() <= min(values) <= max(values) <= X.area.max()
    low, high = fm.plot.memberships(model, "area", ax=Figure().subplots()).get_xlim()
    assert X.area.min() <= low < high <= X.area.max()


def test_a_released_model_prints_with_its_ranges_or_without():
    path = Path(__file__).parent / "saved/format1/incnet_regressor.fastmine"
    model, bare = fm.load(path), fm.load(path)
    assert "size small (1 at -2.5, 0.5 at 1.1)" in model.rules_.text()
    bare.encoding_ = replace(bare.encoding_, source=replace(bare.schema_, profile=None))
    assert "size about 1.8 +- 3.1" in bare.rules_.text()
