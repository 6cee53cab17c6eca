"""The histogram engine is inline code, so these tests compile entry points to it."""

import shutil
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

HERE = Path(__file__).parent
LABELLED_ROW = np.dtype([("index", "u4"), ("label", "u2"), ("weight", "u2")])
GAIN_ROW = np.dtype([("index", "u4"), ("gain", "f4")])
BUILD = """
import sys
from Cython.Build import cythonize
from setuptools import Extension, setup
probe = Extension("hist_probe", ["hist_probe.pyx"], extra_compile_args=["-O1", "-g0"])
modules = cythonize(probe, include_path=sys.argv[1:], compiler_directives={"cdivision": True})
setup(ext_modules=modules, script_args=["-q", "build_ext", "--inplace"])
"""
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    pytest.importorskip("Cython")
    folder = tmp_path_factory.mktemp("probe")
    shutil.copy(HERE / "hist_probe.pyx", folder)
    subprocess.run([sys.executable, "-c", BUILD, HERE.parents[1]], cwd=folder, check=True)
    spec = spec_from_file_location("hist_probe", next(folder.glob("hist_probe*.so")))
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@given(members=st.sets(st.integers(0, 255)))
def test_a_set_of_bins_and_its_complement(engine, members):
    assert engine.outside(np.array([*members], "u1")) == sorted(set(range(256)) - members)


@given(seed=seeds, n=st.sampled_from([0, 1, 100, 600]), k=st.integers(1, 4))
def test_class_histograms_of_few_and_of_many_rows(engine, seed, n, k):
    rng = np.random.default_rng(seed)
    bins, rows = rng.integers(256, size=(300, 3), dtype="u1")[:, 1], np.empty(n, LABELLED_ROW)
    rows["index"], rows["label"], rows["weight"] = rng.integers([0, 0, 1], [300, k, 9], (n, 3)).T
    expected = np.zeros((256, k))
    np.add.at(expected, (bins[rows["index"]], rows["label"]), rows["weight"])
    histogram, filled, cleared = engine.class_histogram(rows, bins, k)
    assert_array_equal(histogram, expected)
    assert_array_equal(filled, np.unique(bins[rows["index"]]))
    assert not cleared.any()


@given(seed=seeds, n=st.integers(0, 50))
def test_gain_histograms_keep_missing_values_in_their_last_slot(engine, seed, n):
    rng = np.random.default_rng(seed)
    table, rows = rng.choice(np.array([0, 1, 2, 255], "u1"), (30, 2)), np.empty(n, GAIN_ROW)
    rows["index"], rows["gain"] = rng.integers([0, -5], [30, 5], (n, 2)).T
    in_slot = table[rows["index"], :, None] == [0, 1, 2, 255]
    expected = np.einsum("rcs,kr->csk", in_slot, np.maximum([rows["gain"], -rows["gain"]], 0))
    apart, net = engine.gain_histograms(rows, table, 3)
    assert_array_equal(apart, expected)
    assert_array_equal(net, expected @ [1, -1])


def gini_score(histogram, left):
    sides = histogram[left].sum(axis=0), np.delete(histogram, left, axis=0).sum(axis=0)
    return sum(side @ side / side.sum() for side in sides) if all(map(np.sum, sides)) else 0


@given(seed=seeds, k=st.integers(2, 4), categorical=st.booleans(), missing=st.booleans())
def test_the_best_split_and_its_partition(engine, seed, k, categorical, missing):
    rng = np.random.default_rng(seed)
    k = 2 if categorical else k  # the best subset is certain only for two classes
    bins = np.r_[np.sort(rng.choice(255, 5, replace=False)), [255] * missing].astype(int)
    histogram = np.zeros((256, k), "f4")
    histogram[bins] = rng.integers(1, 9, (len(bins), k))
    if categorical:
        lefts = [bins[list(mask)] for mask in product([False, True], repeat=len(bins))]
    else:
        lefts = [[*bins[:i], *more] for i in range(6) for more in ([], [255])]
    best = max(gini_score(histogram.astype(float), np.array(each, int)) for each in lefts)
    for two_classes in {False, k == 2}:
        score, left, right = engine.split_and_partition(histogram, categorical, two_classes)
        assert_allclose([score, gini_score(histogram, left)], best, atol=1e-4)
        assert_array_equal(np.r_[left, right], np.isin(range(256), right).argsort(kind="stable"))
        heavier = left if 2 * histogram[left].sum() > histogram.sum() else right
        absent = np.setdiff1d(range(256) if categorical else [255], bins)
        assert np.isin(absent, heavier).all()


@given(seed=seeds, n=st.integers(1, 7))
def test_the_best_subset_by_net_gain_is_a_prefix_of_the_ordered_levels(engine, seed, n):
    gains = np.random.default_rng(seed).integers(-4, 5, n).astype("f4")
    masks = np.array(list(product([0, 1], repeat=n)))
    named = np.minimum(masks.sum(axis=1), n - masks.sum(axis=1)).clip(1)
    scores = masks @ gains - 1.5 * (0.5 + 0.5 * named)
    score, order, position = engine.best_net_subset(gains, 1.5)
    assert_array_equal(order, np.argsort(-gains, kind="stable"))
    assert score == scores.max() == scores[(1 << n - 1 - order[:position].astype(int)).sum()]


@given(seed=seeds, n=st.integers(1, 9))
def test_the_best_cut_by_foil_gain_keeps_either_side(engine, seed, n):
    sums = np.random.default_rng(seed).integers(1, 20, (n, 2)).astype("f4")
    left = np.cumsum([[0, 0], *sums], axis=0)
    good, bad = np.array([left, left[-1] - left]).T
    log_precision = np.log((good + 1e-6) / (good + bad + 1))
    gains = good * (log_precision - log_precision[-1, 0])
    score, position, keeps_right = engine.best_foil_cut(sums)
    assert_allclose([score, gains[position, int(keeps_right)]], gains.max(), atol=1e-4)
