"""The benchmarks' own logic: what counts as a lead, the docs that say so, and the two scripts."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

# Last on the path, so that the source beside it does not hide an installed fastmine.
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks import datasets, peers, tune_settings, weka
from benchmarks.figures import chart, compare, pages, results, summary, tables
from benchmarks.figures.compare import Difference, Ratio, Speed

ROWS = [
    {"case": "a", "contender": "fastmine", "seconds": 1.0, "accuracy": 90.0},
    {"case": "a", "contender": "slow", "peer": True, "seconds": 8.0, "accuracy": 80.0},
    {"case": "a", "contender": "quick", "peer": True, "seconds": 2.0, "accuracy": 91.0},
]


@pytest.mark.parametrize(
    ("key", "ours", "theirs", "worse"),
    [
        ("accuracy", 90.07, 90.12, True),
        ("accuracy", 90.12, 90.07, False),
        ("accuracy", 90.119, 90.12, False),
        ("stress", 0.016982, 0.016978, True),
        ("stress", 0.016978, 0.016982, False),
        ("extra_bytes", 9e6, 1e6, False),
    ],
)
def test_quality_is_worse_by_any_margin_that_shows(key, ours, theirs, worse):
    assert compare.is_worse({key: ours}, {key: theirs}) == worse


def test_a_ratio_is_to_the_fastest_peer_and_carries_its_quality():
    assert compare.ratios(ROWS) == [Ratio("a", 2, worse=True)]
    assert compare.ratios(ROWS, peer="slow") == [Ratio("a", 8, worse=False)]
    assert tables.listing(ROWS)[0].splitlines()[-2:] == [
        "| a | slow | 8 s | 80.00% | 8.0x |",
        "| a | quick | 2 s | 91.00% | 2.0x † |",
    ]


def test_a_gain_at_worse_quality_is_left_out_and_a_loss_is_not():
    speed = Speed([Ratio("a", 8, False), Ratio("b", 100, True), Ratio("c", 0.5, True)])
    assert speed.counted == [8, 0.5]
    assert speed.typical == pytest.approx(2)
    assert speed.outcomes == {"faster": 1, "worse": 1, "slower": 1}
    assert speed.verdict == "no lead"


@pytest.mark.parametrize(
    ("values", "worse", "verdict"),
    [
        ([2, 3, 0.9], False, "faster"),
        ([1.1, 1.15], False, "no lead"),
        ([100, 1, 1], False, "no lead"),
        ([5, 5, 0.9], True, "worse quality"),
        ([0.5, 1], False, "slower"),
    ],
)
def test_a_verdict_needs_most_cases_beyond_the_noise(values, worse, verdict):
    assert Speed([Ratio("", value, worse) for value in values]).verdict == verdict


@pytest.mark.parametrize(("shift", "verdict"), [(0.5, "level"), (3, "ahead"), (-3, "behind")])
def test_accuracies_differ_only_beyond_the_paired_interval(shift, verdict):
    theirs = np.array([60.0, 70, 80, 90, 95])
    ours = theirs + shift + [-1, 1, 0, 2, -2]
    rows = [
        {"case": case, "contender": name, "accuracy": value}
        for name, values in {"ours": ours, "theirs": theirs}.items()
        for case, value in enumerate(values)
    ]
    difference = Difference.between(rows, "ours", "theirs")
    assert shift + difference.margin == pytest.approx(
        stats.ttest_rel(ours, theirs).confidence_interval().high
    )
    assert difference.verdict == verdict


def test_the_docs_show_the_stored_figures():
    texts = pages.render()
    stale = [path.name for path, text in texts.items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make bench-docs`."
    assert texts[pages.ROOT / "docs/performance.md"].count("\n") < 200


def test_the_chart_has_a_mark_for_every_case_and_typical_ratio():
    groups = summary.headlines()
    for axes, headlines in zip(chart.draw(groups).axes, groups.values(), strict=True):
        speeds = [each.speed for each in headlines]
        assert len(axes.lines) == sum(len(each.ratios) + bool(each.typical) for each in speeds)


TOY_JOBS = """
import pytest

@pytest.mark.parametrize("case", ["one", "two"])
def bench_tree_kernels(record, case):
    record(seconds=0.123)

@pytest.mark.parametrize("case", ["one", "two"])
def bench_mds_kernels(record, case):
    record(seconds=0.456)
    assert case == "one"
"""


def test_a_run_stores_only_the_jobs_that_it_finished(tmp_path):
    pytest.importorskip("pytest_benchmark")
    for folder in ("benchmarks", "docs"):
        ignored = shutil.ignore_patterns("bench_*", "*.gz", "*.png", "_build")
        shutil.copytree(pages.ROOT / folder, tmp_path / folder, ignore=ignored)
    shutil.copy(pages.ROOT / "README.md", tmp_path)
    (tmp_path / "benchmarks/bench_toy.py").write_text(TOY_JOBS)
    command = [sys.executable, "-m", "pytest", "benchmarks", "--write-docs"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    changed = [
        path.stem
        for path in results.DIRECTORY.iterdir()
        if path.read_bytes() != (tmp_path / "benchmarks/results" / path.name).read_bytes()
    ]
    assert changed == ["tree_kernels"], printed
    assert "| two | 123 ms |" in (tmp_path / "docs/benchmarks/tree.md").read_text("utf-8")
    assert (tmp_path / "docs/performance.png").exists()


def test_the_peers_script_gives_a_stored_row_again():
    assert peers.line("iris", "svc") in datasets.PEERS_FILE.read_text().splitlines()


def test_weka_gets_levels_and_missing_values():
    header, rows = weka.arff(pd.DataFrame({"a": [0.5, None], "b": [None, "x y"]}), [1, 0])
    assert header[1:] == [
        "@attribute x0 numeric",
        "@attribute x1 {v0}",
        "@attribute x2 {v0,v1}",
        "@data",
    ]
    assert rows == ["0.5,?,v0", "?,v0,v1"]


class Toy(NamedTuple):
    rate: float
    core: float


def test_evolution_finds_a_minimum_and_keeps_shares_below_one():
    def cost(toy, generation):
        return np.log(toy.rate / 5) ** 2 - toy.core

    *_, last = tune_settings.evolve(cost, Toy(1, 0.9), 40)
    assert last.rate == pytest.approx(5, rel=0.1)
    assert 0.9 < last.core < 1


def test_sensitivity_halves_and_doubles_one_setting_at_a_time():
    rate, core = tune_settings.sensitivity(lambda toy: np.log([toy.rate] * 2), Toy(1, 0.9))
    assert (rate["Loss if halved"], rate["Loss if doubled"]) == ("-50.0% ± 0.0", "+100.0% ± 0.0")
    assert core["Loss if doubled"] == "+0.0% ± 0.0"


@pytest.mark.parametrize("subject", tune_settings.SUBJECTS.values(), ids=tune_settings.SUBJECTS)
def test_tried_settings_reach_the_model_and_do_not_stay(subject):
    problems, today = (
        [subject.problems.get("wine", subject.problems.get("diabetes"))()],
        subject.settings,
    )
    first, other, again = (
        tune_settings.measure(subject, problems, each, seed=0)[0]
        for each in (today, tune_settings.scaled(today, [2] * len(today)), today)
    )
    assert first == again != other
    assert subject.settings is today
