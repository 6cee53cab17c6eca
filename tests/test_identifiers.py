import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import fastmine as fm
from fastmine.data.naming import Hint, hint_of
from fastmine.project.identifiers import find_identifiers
from fastmine.project.problem import pose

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
    assert verdict("tel", np.resize(phones % 10**9, N))[0]


def test_dates_as_text_are_no_keys():
    days = pd.date_range("2024-01-01", periods=100).strftime("%Y-%m-%d").repeat(3)
    assert verdict("date_id", days) == (False, "")


def test_a_person_with_several_rows_suggests_a_group():
    goes, note = verdict("PatientId", np.repeat(WITH_GAPS, 4))
    assert goes
    assert "--group" in note


@pytest.mark.parametrize(
    "name", ["lipid", "paid", "valid", "humid", "thyroid", "uric_acid", "grid"]
)
def test_words_that_merely_end_in_id(name):
    assert hint_of(name) is Hint.NONE


def visits(name, spell, rows_each, n_rows=600):
    """A target that is noise, but the same in all rows of a person."""
    rng, who = np.random.default_rng(0), np.arange(n_rows) // rows_each
    y = rng.choice(["case", "control"], n_rows)[who]
    return pd.DataFrame({name: list(map(spell, who)), "a": rng.normal(size=n_rows), "y": y})


@pytest.mark.parametrize("rows_each", [3, 12, 40])
@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", int),
        ("patient_id", "P{:04}".format),
        ("Customer Name", lambda i: "".join(chr(97 + int(digit)) for digit in f"{i:03}")),
        ("email", "p{}@example.org".format),
        ("device_id", "d{}".format),
        ("v7", lambda i: 447_000_000_001 + 7919 * int(i)),
    ],
)
def test_the_rows_of_one_identifier_stay_in_one_fold(name, spell, numeric, rows_each):
    frame = visits(name, spell, rows_each)
    if numeric:
        frame["y"] = np.random.default_rng(1).normal(size=600)[frame.index // rows_each]
    with pytest.warns(fm.DataWarning, match="stay in one fold"):
        table = pose(frame).table
    assert table.schema.names == ("a",)
    assert len(set(zip(table.groups, frame[name], strict=True))) == len(set(table.groups))
    assert len(set(table.groups)) == 600 // rows_each


@pytest.mark.parametrize(
    ("name", "spell", "rows_each"),
    [
        ("store_id", int, 20),
        ("store_id", "S{}".format, 20),
        ("item", lambda i: "".join(chr(97 + int(digit)) for digit in f"{i:03}"), 5),
    ],
)
def test_a_category_with_a_varying_target_stays(name, spell, rows_each):
    frame = visits(name, spell, rows_each)
    table = pose(frame.assign(y=4 * (frame.y == "case") + frame.a)).table
    assert name in table.schema.names
    assert table.groups is None


def test_an_identifier_with_unlike_targets_makes_no_groups():
    frame = visits("patient_id", "P{}".format, 3)
    with pytest.warns(fm.DataWarning, match="--group"):
        assert pose(frame.assign(y=frame.a > 0)).table.groups is None


def test_rows_without_an_identifier_are_groups_of_their_own_and_keep_is_obeyed():
    frame = visits("patient_id", "P{}".format, 3)
    assert pose(frame, keep=["patient_id"]).table.groups is None
    frame.loc[:29, "patient_id"] = None
    with pytest.warns(fm.DataWarning, match="stay in one fold"):
        assert len(set(pose(frame).table.groups)) == 30 + 190


@pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
@pytest.mark.parametrize("folds", [3, KFold(3, shuffle=True, random_state=0)])
def test_a_project_finds_its_groups_again_and_leaves_given_folds_alone(tmp_path, folds):
    frame = visits("patient_id", "P{}".format, 6)
    frame["a"] = frame.index // 6 + frame.a / 100  # gives the person away
    fm.Project.mine(frame, tmp_path / "p", folds=folds)
    project = fm.Project(tmp_path / "p", frame).add("own", fm.WeightedKNNClassifier(n_neighbors=1))
    assert (project.comparison.evaluations["own"].score < 0.65) == (folds == 3)
