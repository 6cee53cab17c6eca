"""The models whose files are kept here, with their answers, to hold the format still.

`python tests/saved/examples.py` writes the files that are missing. A file that a release wrote is
never replaced: it is the proof that users' files still open.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastmine as fm
from fastmine.store import save
from fastmine.store.archive import VERSION

HOME = Path(__file__).parent
COSTS = {("low", "high"): 3.0}
PRIOR = "if size > 0.5 and colour in {red} then high\nelse low"


def table(n_rows=60, seed=0):
    """Columns of every kind, labels and numeric targets. RandomState's stream never changes."""
    random = np.random.RandomState(seed)
    size, depth, gappy, noise = random.normal(size=(4, n_rows)).round(2)
    colour, days = random.choice(["red", "green", "blue"], n_rows), random.randint(300, size=n_rows)
    X = pd.DataFrame(
        {
            "size": size,
            "depth": depth,
            "gappy": np.where(noise > 1, np.nan, gappy),
            "colour": colour,
            "day": np.datetime64("2020-01-01") + days.astype("m8[D]"),
        }
    )
    X = pd.concat([X[:-6], X[:6]], ignore_index=True)  # copies with other labels make mixed leaves
    score = size + depth + 2 * (colour == "red") + 2 * (days > 200)
    return X, np.array(["low", "middle", "high"])[np.digitize(score, [0.5, 2.2])], score


def written_table(n_rows=900, seed=0):
    """Columns as people write them, with one of many levels, and labels."""
    random = np.random.RandomState(seed)
    price, days, size, shop = (random.randint(n, size=n_rows) for n in (900, 800, 4, 280))
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(24 * days + price % 24, "h")
    X = pd.DataFrame(
        {
            "price": [f"${10 * each:,}" for each in price],
            "day": times.strftime("%d/%m/%Y"),
            "seen": times.tz_localize("Asia/Tokyo"),
            "size": pd.Categorical.from_codes(size, ["S", "M", "L", "XL"], ordered=True),
            "depth": np.where(days % 9, price % 7, -9999),
            "town": [f"farm {i}" if i % 2 else "Oslo" for i in range(n_rows)],
            "shop": [f"s{each}" for each in np.arange(n_rows) % 280],
        }
    )
    score = (
        (price > 400) + 1.0 * (times.day_of_week > 4) + (size > 1) + 2 * (X.index % 280 % 3 == 0)
    )
    return X, np.where(score + shop / 1000 > 2, "high", "low")


def distances(X):
    """To the training rows."""
    new, old = (each[["size", "depth"]].to_numpy() for each in (X, table()[0]))
    return np.abs(new[:, None] - old).sum(axis=2)


def _members():
    return [
        ("tree", fm.SSVTreeClassifier(max_depth=2)),
        ("knn", fm.WeightedKNNClassifier(3, p=2, feature_weights=None)),
        ("nested", fm.KClassifier(fm.BootstrapCommittee(fm.Baseline(), 2))),
    ]


def _unequal(baseline, other):
    """Members of which the first is dropped."""
    return [("constant", baseline("constant")), ("linear", baseline()), ("other", other)]


MODELS = {
    "tree": lambda: fm.SSVTreeClassifier(costs=COSTS),
    "tree_oblique": lambda: fm.SSVTreeClassifier(splits="oblique", pruning=None),
    "tree_beam": lambda: fm.SSVTreeClassifier(search="beam", beam_width=3),
    "tree_simplified": lambda: fm.SSVTreeClassifier(simplify=True, splits="oblique", pruning=None),
    "tree_risks": lambda: fm.SSVTreeClassifier(objective="probability", max_rules=3),
    "tree_regressor": lambda: fm.SSVTreeRegressor(simplify=True),
    "knn": lambda: fm.WeightedKNNClassifier(costs=COSTS),
    "knn_cosine": lambda: fm.WeightedKNNClassifier(3, metric="cosine", weights="distance"),
    "knn_regressor": lambda: fm.WeightedKNNRegressor(p=1.5, feature_weights={"size": 2}),
    "incnet": lambda: fm.IncNetClassifier(max_units=6),
    "incnet_regressor": lambda: fm.IncNetRegressor(
        transfer="bicentral", kalman="full", max_units=2
    ),
    "incnet_stream": lambda: fm.IncNetClassifier(max_units=3),
    "fsm": lambda: fm.FSMClassifier(rotation=True, prior_rules=PRIOR),
    "fsm_triangular": lambda: fm.FSMClassifier(membership="triangular", costs=COSTS),
    "fsm_trapezoidal": lambda: fm.FSMClassifier(membership="trapezoidal"),
    "fsm_rectangular": lambda: fm.FSMClassifier(
        membership="rectangular", prior_rules=fm.RuleSet.parse(PRIOR)
    ),
    "fsm_risks": lambda: fm.FSMClassifier(
        membership="rectangular", objective="probability", max_rules=4, costs=COSTS
    ),
    "forest": lambda: fm.BootstrapCommittee(n_estimators=5),
    "forest_calibrated": lambda: fm.BootstrapCommittee(n_estimators=9, costs=COSTS),
    "forest_regressor": lambda: fm.BootstrapCommitteeRegressor(n_estimators=5),
    "intervals_regressor": lambda: fm.BootstrapCommitteeRegressor(n_estimators=4),
    "bootstrap_regressor": lambda: fm.BootstrapCommitteeRegressor(fm.BaselineRegressor(), 2),
    "additive": lambda: fm.AdditiveClassifier(1, costs=COSTS),
    "additive_regressor": lambda: fm.AdditiveRegressor(1),
    "boosted": lambda: fm.BoostedTreesClassifier(6, max_leaf_nodes=4, costs=COSTS),
    "boosted_regressor": lambda: fm.BoostedTreesRegressor(monotonic={"size": 1}, loss="absolute"),
    "committee": lambda: fm.Committee(_members(), voting="soft"),
    "committee_weighted": lambda: fm.Committee(_unequal(fm.Baseline, fm.SSVTreeClassifier())),
    "committee_regressor": lambda: fm.CommitteeRegressor(
        _unequal(fm.BaselineRegressor, fm.IncNetRegressor(max_units=2))
    ),
    "bootstrap": lambda: fm.BootstrapCommittee(fm.SSVTreeClassifier(max_depth=2), 2),
    "k_classifier": lambda: fm.KClassifier(fm.Baseline(), costs=COSTS),
    "baseline": fm.Baseline,
    "baseline_constant": lambda: fm.Baseline("constant"),
    "baseline_regressor": fm.BaselineRegressor,
    "mds": fm.MDS,
    "mds_precomputed": lambda: fm.MDS(metric="precomputed"),
    "scaler": lambda: fm.Scaler("trimmed"),
    "tree_written": lambda: fm.SSVTreeClassifier(simplify=True),
    "forest_written": lambda: fm.BootstrapCommittee(n_estimators=2),
    "boosted_written": lambda: fm.BoostedTreesClassifier(5),
    "knn_written": fm.WeightedKNNClassifier,
    "incnet_written": lambda: fm.IncNetClassifier(max_units=2),
    "fsm_written": fm.FSMClassifier,
    "fsm_rectangular_written": lambda: fm.FSMClassifier(membership="rectangular"),
    "baseline_written": fm.Baseline,
}


def fitted(name):
    model = MODELS[name]()
    if name.endswith("written"):
        X, labels = written_table()
        with warnings.catch_warnings(action="ignore", category=fm.DataWarning):
            return model.fit(X, labels, sample_weight=1.5 + X.index % 2, groups=X.index // 2)
    oblique = getattr(model, "splits", None) == "oblique"  # which small nodes never are
    X, labels, targets = table(200 if oblique else 700 if "intervals" in name else 60)
    if name.endswith("stream"):
        return model.partial_fit(X[:40], labels[:40]).partial_fit(X[40:], labels[40:])
    X = distances(X) if name.endswith("precomputed") else X
    return model.fit(X, targets if name.endswith("regressor") else labels)


def answers(name, model):
    """For new rows, and for a few of the training rows."""
    X = pd.concat([table(14, seed=1)[0][:8], table()[0][:2]], ignore_index=True)
    X.loc[0, "size"] = X.loc[1, "colour"] = None
    X = distances(X[1:]) if name.endswith("precomputed") else X
    X = written_table(10, seed=1)[0] if name.endswith("written") else X
    if name == "scaler":
        return {"transform": model.transform(X).drop(columns="colour").to_numpy()}
    methods = ("predict", "predict_proba", "score_samples", "transform")
    methods += ("predict_interval",) * ("intervals" in name)
    return {each: np.asarray(getattr(model, each)(X)) for each in methods if hasattr(model, each)}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*contains training rows")
    for name in MODELS:
        path = HOME / f"format{VERSION}" / f"{name}.fastmine"
        if not path.exists():
            save(model := fitted(name), path)
            expected = {method: each.tolist() for method, each in answers(name, model).items()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
