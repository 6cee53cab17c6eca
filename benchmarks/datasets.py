"""The sets in data/, read without fastmine, and the folds that every job uses."""

from itertools import islice
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold

DIRECTORY = Path(__file__).parent / "data"
PEERS_FILE = DIRECTORY / "peers.tsv"
_FILES = {path.name.partition(".")[0]: path for path in sorted(DIRECTORY.glob("*.csv*"))}
NAMES = list(_FILES)


def load(name):
    """The raw table and its labels."""
    X = pd.read_csv(_FILES[name], keep_default_na=False, na_values=[""])
    return X, X.pop("class").to_numpy()


def folds(y):
    """The (train, test) indices behind peers.tsv."""
    splits = StratifiedKFold(10, shuffle=True, random_state=0).split(y, y)
    return list(islice(splits, 2 if len(y) > 5000 else 10))
