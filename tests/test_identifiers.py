import warnings

import numpy as np
import pandas as pd
import pytest

from fastmine.data.naming import Hint, hint_of
from fastmine.project.identifiers import find_identifiers

N = 400
RNG = np.random.default_rng(3)
WITH_GAPS = 52_000 + np.cumsum(RNG.integers(0, 40, N))
SPARSE = np.sort(RNG.choice(np.arange(20, 9000), N, replace=False))


def verdict(name, values):
    """Whether the column goes and what the user is told, which no order of the rows may change."""
    frame, found = pd.DataFrame({name: values}), set()
    for rows in (frame, frame[::-1], frame.sample(frac=1, random_state=0)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            goes = bool(find_identifiers(rows, [name]))
        found.add((goes, " ".join(str(each.message) for each in caught)))
    (only,) = found
    return only


@pytest.mark.parametrize(
    "name",
    [
        *("customerID", "InvoiceNo", "caseid", "MRN", "Unnamed: 0", "ticket #", "subject", "ref"),
        *("order_key", "Kunden-Nr.", "kundennummer", "nº paciente", "numéro_dossier"),
        *("id_cliente", "nr_umowy", "患者编号", "phone", "Mobile", "tel_no", "Home Phone"),
    ],
)
def test_a_telling_name_settles_numbers_with_gaps_and_repeats(name):
    goes, note = verdict(name, WITH_GAPS)
    assert goes
    assert "--keep" in note


@pytest.mark.parametrize(
    "values",
    [
        np.arange(N),
        np.r_[np.nan, 2:N],
        pd.array([None, *range(700, 700 + N)], "Int64"),
        pd.array(range(N), "int32[pyarrow]"),
        np.cumsum(RNG.integers(1, 6, N)),
        np.r_[np.arange(N), 5, 17, 17, 230],
        RNG.integers(10**11, 10**12, N),
        RNG.integers(100_000, 1_000_000, N),
        RNG.integers(0, 2**64, N, np.uint64),
        10**18 * 4 + np.arange(N),
    ],
)
def test_values_alone_show_counters_and_long_keys(values):
    assert verdict("v7", values)[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("doseMg", SPARSE),
        ("num_visitors", SPARSE),
        ("price_index", SPARSE),
        ("amount_paid", SPARSE),
        ("bytes", RNG.integers(10**9, 9 * 10**9, N)),
        ("atomic_number", np.arange(1, 119)),
        ("mobile_minutes", SPARSE),
        ("v7", RNG.integers(10, 99, N) * 10**9),
        ("rank", np.arange(1, 25)),
        ("store_id", np.arange(N) % 12),
        ("v7", np.sort(RNG.lognormal(15, 2, N).round())),
        ("v7", np.sort(RNG.normal(3400, 500, N).round())),
        ("v7", RNG.integers(100, 1000, N) * 1000),
        ("v7", np.arange(1890, 2020)),
        ("v7", 1_650_000_000 + np.cumsum(RNG.integers(1, 9000, N))),
        ("v7", 1_650_000_000_000 + np.cumsum(RNG.integers(1, 10**7, N))),
        ("v7", pd.date_range("2021-01-01", periods=N).strftime("%Y%m%d").astype(int)),
        ("v7", np.arange(0, 2000, 25)),
        ("v7", np.r_[np.arange(N), 0.5]),
        ("id", np.full(N, np.nan)),
    ],
)
def test_measurements_stay_in_silence(name, values):
    assert verdict(name, values) == (False, "")


@pytest.mark.parametrize("values", [np.arange(1, 17), np.cumsum(RNG.integers(1, 16, N))])
def test_what_could_be_either_stays_with_a_note(values):
    goes, note = verdict("v7", values)
    assert not goes
    assert "may be an identifier or a measurement" in note


@pytest.mark.parametrize(("name", "high"), [("NO", 400), ("cell_number", 9000), ("Index", 400)])
def test_a_vague_name_alone_is_unclear(name, high):
    goes, note = verdict(name, np.random.default_rng(0).integers(0, high, 150))
    assert not goes
    assert "may be an identifier or a measurement" in note
    assert verdict(name, np.arange(150))[0]


def test_the_index_of_a_filtered_frame_goes():
    assert verdict("index", SPARSE[::5])[0]


@pytest.mark.parametrize("n_people", [340, 280, 20])
def test_long_numbers_of_one_width_are_keys_whatever_their_repeats(n_people):
    phones = 447 * 10**9 + np.random.default_rng(0).integers(10**8, 10**9, n_people)
    assert verdict("v7", np.resize(phones, N))[0]


def test_a_person_with_several_rows_suggests_a_group():
    goes, note = verdict("PatientId", np.repeat(WITH_GAPS, 4))
    assert goes
    assert "--group" in note


@pytest.mark.parametrize(
    "name", ["lipid", "paid", "valid", "humid", "thyroid", "uric_acid", "grid"]
)
def test_words_that_merely_end_in_id(name):
    assert hint_of(name) is Hint.NONE
