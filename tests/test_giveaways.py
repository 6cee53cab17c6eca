import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.cli import main
from fastmine.project.leakage import warn_of_leakage
from fastmine.project.problem import pose

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")


def named(table):
    return re.findall(r"'(.+?)'", warn_of_leakage(pose(table)) or "")


def flats(n, rng):
    X = pd.DataFrame(rng.normal(size=(n, 25))).add_prefix("c")
    return X, np.exp(7 + 0.5 * X.c0 + rng.normal(0, 0.2, n)).round(2)


COPIES = {
    "scaled": lambda y, rng: -0.21 * y,
    "rounded": lambda y, rng: y.round(-2),
    "logged": lambda y, rng: np.log(y).round(2),
    "noisy": lambda y, rng: y * rng.normal(1, 0.03, len(y)),
    "binned": lambda y, rng: pd.qcut(y, 4, labels=False),
    "worded": lambda y, rng: pd.qcut(y, 3, labels=["low", "mid", "high"]).astype(str),
    "flagged": lambda y, rng: y > y.quantile(0.8),
    "patchy": lambda y, rng: y.where(rng.random(len(y)) < 0.5),
    "spoilt": lambda y, rng: y.where(rng.random(len(y)) < 0.94, rng.permutation(y)),
    "by presence": lambda y, rng: np.where(y > y.median(), rng.normal(size=len(y)), np.nan),
}


@pytest.mark.parametrize("n", [150, 6000])
@pytest.mark.parametrize("form", COPIES)
def test_a_copy_of_a_number(form, n):
    rng = np.random.default_rng(n)
    X, y = flats(n, rng)
    assert named(X.assign(leak=COPIES[form](y, rng), y=y)) == ["leak"]


LEAKS = {
    "flag": lambda own, rng: own,
    "amount": lambda own, rng: own * rng.uniform(5, 90, len(own)),
    "score": lambda own, rng: own + rng.normal(0, 0.1, len(own)),
    "by presence": lambda own, rng: np.where(own, rng.normal(size=len(own)), np.nan),
    "dated": lambda own, rng: pd.to_datetime(rng.integers(900, size=len(own)), unit="D").where(own),
    "by absence": lambda own, rng: np.where(own, np.nan, rng.normal(size=len(own))),
    "for some": lambda own, rng: np.where(own & (rng.random(len(own)) < 0.7), "moved", None),
    "status": lambda own, rng: np.where(own, "closed", rng.choice(["a", "new", "z"], len(own))),
}


@pytest.mark.parametrize(
    ("n", "shares"), [(300, [0.3, 0.7]), (30_000, [0.002, 0.998]), (900, [0.1, 0.2, 0.3, 0.4])]
)
@pytest.mark.parametrize("form", LEAKS)
def test_a_column_that_marks_a_class(form, n, shares):
    rng = np.random.default_rng(n)
    y = rng.choice(list("abcd")[: len(shares)], n, p=shares)
    X = flats(n, rng)[0].assign(c0=lambda X: X.c0 + (y == "b"))
    assert named(X.assign(leak=LEAKS[form](y == "a", rng), y=y)) == ["leak"]


def test_a_label_with_a_few_mistakes():
    rng = np.random.default_rng(0)
    X, y = flats(500, rng)
    assert named(X.assign(leak=(y > 1100) ^ (rng.random(500) < 0.06), y=y > 1100)) == ["leak"]


@pytest.mark.parametrize("name", ["iris", "vote", "wine", "breast-wisconsin"])
def test_honest_strong_columns_are_left_in_peace(name):
    assert not named(fm.read_table(Path(__file__).parents[1] / f"benchmarks/data/{name}.csv"))


def test_luck_among_many_columns_names_none():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(16, 5000))).add_prefix("c")
    assert not named(X.assign(y=list("ab") * 8))
    assert not named(X)


@pytest.mark.parametrize("command", ["train --out m", "evaluate --folds 2", "mine --folds 2"])
def test_every_command_names_it_whatever_the_model(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = flats(120, np.random.default_rng(0))
    X[["c0", "c1"]].assign(band=y // 500, y=y).to_csv("t.csv", index=False)
    model = [] if "mine" in command else ["--model", "linear"]
    assert main([*command.split(), "t.csv", *model]) == 0
    assert "column 'band' alone predicts the target" in capsys.readouterr().err
