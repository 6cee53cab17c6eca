"""A model remembers how its training file was written, and reads the next one alike."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastmine as fm
from fastmine.project.scoring import predict_file

pytestmark = pytest.mark.filterwarnings("ignore::fastmine.DataWarning")
N = np.arange(1, 400, 3)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(N, "D")


@pytest.fixture
def trained(tmp_path):
    """`trained(cells)` is a saved tree that tells their second half from their first."""

    def train(cells, separator=","):
        table = pd.DataFrame({"c": cells, "late": np.arange(len(cells)) >= len(cells) // 2})
        table.to_csv(tmp_path / "old.csv", sep=separator, index=False)
        X = fm.read_table(tmp_path / "old.csv")
        fm.save(fm.SSVTreeClassifier().fit(X[["c"]], table.late), tmp_path / "model")
        return fm.load(tmp_path / "model")

    return train


@pytest.fixture
def scored(tmp_path):
    """`scored(model, cells)` is what `predict_file` says, if the other ways agree with it."""

    def score(model, cells, separator=",", through_reader=True):
        path, text = tmp_path / "new.csv", pd.DataFrame({"n": 1, "c": cells})
        text.to_csv(path, sep=separator, index=False)
        predict_file(model, path, tmp_path / "out.parquet", overwrite=True)
        answers = pd.read_parquet(tmp_path / "out.parquet").prediction.tolist()
        assert_array_equal(model.predict(text), answers)
        assert_array_equal(fm.RuleSet.parse(str(model.rules_)).predict(text), answers)
        if through_reader:
            assert_array_equal(model.predict(fm.read_table(path)), answers)
        return answers

    return score


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([f"€{each}.50" for each in N], ["€20", "1,000.00 EUR"]),
        ([f"{each / 4}%" for each in N], ["9%", "60.5%"]),
        ([f"{each} kg" for each in N], ["9000 g", "300000 g"]),
        (DAYS.strftime("%d/%m/%Y"), ["12/01/2024", "01/12/2024"]),
        (DAYS.strftime("%m/%d/%Y"), ["01/12/2024", "12/01/2024"]),
        (DAYS.strftime("%d %b %Y"), ["2024-01-12", "December 1, 2024"]),
        (["approx. 3", *N[1:]], ["10", "390"]),
        (["3G"] * 20 + ["4G"] * 20, ["3G", "4G"]),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_the_next_file_is_read_like_the_first(trained, scored, old, new):
    assert scored(trained(old), new) == [False, True]


def test_times_without_their_offset_are_in_that_of_training(trained, scored):
    times = pd.date_range("2024-05-01", periods=48, freq="30min", tz="Asia/Kolkata")
    model = trained(times.astype(str))
    assert scored(model, ["2024-05-01 11:00", "2024-05-01 12:30"]) == [False, True]
    assert scored(model, ["2024-05-01T05:30Z", "2024-05-01T07:00Z"]) == [False, True]


def test_numbers_that_fit_either_mark_follow_training(trained, scored):
    model = trained([f"{10 * each:,}".replace(",", ".") + ",5" for each in N], ";")
    assert scored(model, ["1.200", "3.500"], ";", through_reader=False) == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [([f"{each} kg" for each in N], "5 lb", "numbers of kg"), (N, "5%", "%")],
    ids=["lb", "%"],
)
def test_another_unit_is_refused(trained, tmp_path, old, new, message):
    model, path = trained(old), tmp_path / "new.csv"
    path.write_text(f"n,c\n1,{new}\n")
    with pytest.raises(fm.DataError, match=message):
        model.predict(fm.read_table(path))
    with pytest.raises(fm.DataError, match=message):
        predict_file(model, path, tmp_path / "out.csv")


def test_a_declared_column_stays_text(tmp_path):
    (tmp_path / "t.csv").write_text("plan,y\n$5,a\n$10,b\n")
    X = fm.read_table(tmp_path / "t.csv", symbolic="plan")
    assert fm.SSVTreeClassifier().fit(X[["plan"]], X.y).schema_.levels == {0: ["$10", "$5"]}


def test_a_frame_with_notations_can_be_saved_and_read_again(tmp_path):
    (tmp_path / "t.csv").write_text("price,y\n$5,a\n$10,b\n")
    fm.read_table(tmp_path / "t.csv").to_parquet(tmp_path / "t.parquet")
    X = pd.read_parquet(tmp_path / "t.parquet")
    assert fm.SSVTreeClassifier().fit(X[["price"]], X.y).schema_.notations[0].units == ("$",)


def test_amounts_may_have_another_decimal_mark_than_their_file(tmp_path):
    table = pd.DataFrame({"a": N / 7, "b": N / 9, "price": [f"{n},50 €" for n in N]})
    table.to_csv(path := tmp_path / "prices.csv", index=False)
    X = fm.read_table(path)
    assert_array_equal(X.price, N + 0.5)
    tree = fm.SSVTreeClassifier().fit(X[["price"]], N > 200)
    predict_file(tree, path, tmp_path / "out.parquet")
    assert_array_equal(pd.read_parquet(tmp_path / "out.parquet").prediction, N > 200)


@pytest.mark.parametrize("last", ["Total,{0},{0}\nMean,199,199\nMax,397,397", "Record count: 133"])
def test_statistics_below_a_table_are_left_out(tmp_path, last):
    rows = "".join(f"r{n},{n},{n}\n" for n in N)
    (tmp_path / "t.csv").write_text(f"name,a,b\n{rows}{last.format(N.sum())}\n")
    assert_array_equal(fm.read_table(tmp_path / "t.csv").a, N)
