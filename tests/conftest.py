import signal
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from fastmine._core import dispatch

ROOT = Path(__file__).parents[1]

matplotlib.use("agg")
settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def dataset():
    """`dataset(name)` is the table and the labels of one of the benchmarks' sets."""

    def load(name):
        (path,) = (ROOT / "benchmarks" / "data").glob(f"{name}.csv*")
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        return X, X.pop("class")

    return load


@pytest.fixture
def wine(dataset):
    return dataset("wine")


@pytest.fixture(params=dispatch.LEVELS)
def simd(request, monkeypatch):
    """Runs a test at every level of vector instructions that the processor has."""
    monkeypatch.setattr(dispatch, "level", request.param)


@pytest.fixture(autouse=True, scope="session")
def heed_sigint():
    """Even in a shell's background job, which starts out ignoring it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
