"""The target encoding of columns with many levels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastmine.data.preprocessing.contrasts import find_contrasts
from fastmine.data.preprocessing.target_encoding import MAX_SCORES, TargetEncoding
from fastmine.data.schema import Kind, learn_schema


def shops(n_rows=6000, n_levels=400, seed=1):
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_levels, size=n_rows)
    X = pd.DataFrame({"shop": [f"s{each}" for each in codes], "x": rng.normal(size=n_rows)})
    return learn_schema(X), codes, rng


def test_a_column_of_few_levels_passes_through():
    table, codes, _ = shops(n_levels=255)
    encoding, training = TargetEncoding.learn(table, codes % 2, 2)
    assert training is table
    assert encoding.transform(table) is table


def test_a_score_is_the_shrunken_weighted_mean_of_its_level():
    table, codes, rng = shops()
    y, weights = codes % 7 + rng.normal(size=len(codes)), rng.uniform(0.5, 1.5, len(codes))
    encoding, _ = TargetEncoding.learn(table, y, None, weights)
    centred = (y - np.average(y, weights=weights)) / y.std()
    strength = encoding.means[0].strengths[0]
    expected = np.bincount(codes, weights * centred) / (np.bincount(codes, weights) + strength)
    assert_allclose(encoding.transform(table).values[:, 0], expected[codes])
    with pytest.warns(UserWarning, match="never saw"):
        new = table.schema.encode(pd.DataFrame({"shop": ["other", None], "x": 1.0}))
    assert_array_equal(encoding.transform(new).values, [[0, 1], [0, 1]])


@pytest.mark.parametrize("n_classes", [None, 2, 4, 40])
def test_a_column_of_noise_is_ignored(n_classes):
    table, codes, rng = shops(n_levels=2000)
    y = rng.integers(n_classes, size=len(codes)) if n_classes else rng.normal(size=len(codes))
    encoding, training = TargetEncoding.learn(table, y, n_classes)
    assert encoding.schema.kinds == (Kind.IGNORED, Kind.NUMBER)
    assert not training.values[:, 0].any()


@pytest.mark.parametrize(("n_classes", "n_scores"), [(2, 1), (5, 5), (40, MAX_SCORES)])
def test_further_scores_follow_the_own_columns(n_classes, n_scores):
    table, codes, _ = shops()
    encoding, training = TargetEncoding.learn(table, codes % n_classes, n_classes)
    assert training.values.shape[1] == len(encoding.schema) == 1 + n_scores
    assert_array_equal(encoding.by_source(np.ones(1 + n_scores)), [n_scores, 1])


def test_a_group_does_not_speak_for_itself():
    table, codes, _ = shops()
    encoding, _ = TargetEncoding.learn(replace(table, groups=codes), codes % 2, 2)
    assert encoding.schema.kinds[0] is Kind.IGNORED


def test_copies_of_a_row_do_not_speak_for_it():
    table, codes, rng = shops(n_rows=2000, n_levels=600)
    rows, y = np.arange(len(codes)).repeat(3), rng.integers(2, size=len(codes))
    assert TargetEncoding.learn(table.take(rows), y[rows], 2)[0].schema.kinds[0] is Kind.IGNORED


def test_only_earlier_rows_speak_for_a_row():
    table, codes, rng = shops()
    times = rng.permutation(len(codes)).astype(float)
    _, training = TargetEncoding.learn(replace(table, times=times), codes % 2, 2)
    assert not training.values[times < 600, 0].any()
    assert np.corrcoef(training.values[times > 3000, 0], codes[times > 3000] % 2)[0, 1] > 0.95
    # A level that lives for a moment says nothing about later ones.
    encoding, _ = TargetEncoding.learn(replace(table, times=codes.astype(float)), codes % 2, 2)
    assert encoding.schema.kinds[0] is Kind.IGNORED


def test_validation_rows_have_no_part_in_the_scores_of_others():
    table, codes, _ = shops()
    validation, y = np.arange(len(codes)) % 8 == 0, codes % 2
    swapped = y.copy()
    swapped[validation] = y[validation][::-1]
    encodings = [
        TargetEncoding.learn(table, each, 2, validation=validation) for each in (y, swapped)
    ]
    assert np.corrcoef([training.values[:, 0] for _, training in encodings])[0, 1] > 0.995
    assert np.corrcoef([own.scores[0][2:, 0] for own, _ in encodings])[0, 1] < 0.995


@pytest.mark.parametrize(("n_levels", "n_contrasts"), [(1000, 0), (300, 1)])
def test_levels_of_a_few_rows_get_no_contrast(n_levels, n_contrasts):
    rng = np.random.default_rng(0)
    codes, own = rng.permutation(3000) % n_levels, rng.normal(size=3000)
    table = learn_schema(pd.DataFrame({"c": pd.Categorical(codes), "own": own}), verbatim=True)
    opposed = rng.normal(size=n_levels)[codes] * np.sign(own)
    assert len(find_contrasts(table, 0, codes, opposed[:, None], np.ones(3000))) == n_contrasts
