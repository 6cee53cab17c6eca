import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmine import FSMClassifier, SSVTreeClassifier
from fastmine.data.columns import days_of
from fastmine.data.preprocessing.bins import Bins
from fastmine.data.schema import learn_schema


def roundest(low, high):
    """The times in [low, high) of the longest unit that has any, in days."""
    for unit in ("Y", "M", "D", "h", "m", "s"):
        times = np.arange(low.astype(f"M8[{unit}]"), high.astype(f"M8[{unit}]") + 1)
        if len(inside := times[(low <= times) & (times < high)]):
            break
    return days_of(inside)


@given(st.integers(-(2**33), 2**35), st.integers(0, 2**32), st.sampled_from([1, 60, 86_400]))
def test_a_date_is_cut_at_the_roundest_time_nearest_the_middle(start, seed, step):
    length = int(np.exp(np.random.default_rng(seed).uniform(0, 20)))
    times = np.array([start // step, (start + length) // step + 1]) * step
    X = pd.DataFrame({"t": times.astype("M8[s]")})
    table = learn_schema(X)
    (threshold,) = Bins.learn(table, 1).keys_of(0)
    candidates, middle = roundest(*X.t.to_numpy()), table.values[:, 0].mean()
    assert threshold in candidates
    assert abs(threshold - middle) <= np.abs(candidates - middle).min() + 1e-9


@pytest.mark.parametrize(
    "model", [SSVTreeClassifier(), FSMClassifier(membership="rectangular")], ids=str
)
@pytest.mark.parametrize(
    ("last", "first", "printed"),
    [
        ("2022-12-20 10:11:12", "2023-02-10 08:00:00", "2023-01-01"),
        ("2023-05-29 10:11:12", "2023-06-20 08:00:00", "2023-06-01"),
        ("2023-05-09 00:00:00", "2023-05-10 00:00:00", "2023-05-09"),
        ("2023-05-09 10:11:12", "2023-05-09 11:50:00", "2023-05-09T11:00"),
        ("2023-05-09 10:11:12", "2023-05-09 10:12:50", "2023-05-09T10:12"),
    ],
)
def test_the_printed_date_is_round_and_is_the_one_applied(model, last, first, printed):
    steps = pd.to_timedelta(np.arange(40) * 411, "h")
    X = pd.DataFrame({"t": [*(pd.Timestamp(last) - steps), *(pd.Timestamp(first) + steps)]})
    model.fit(X, ["old"] * 40 + ["new"] * 40)
    assert f" {printed} then" in str(model.rules_)
    near = pd.DataFrame({"t": pd.Timestamp(printed) + pd.to_timedelta([0, 1], "ms")})
    assert model.predict(near).tolist() == model.rules_.predict(near).tolist() == ["old", "new"]
