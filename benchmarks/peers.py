"""Measure the peers' accuracies and sizes that data/peers.tsv stores.

python -m benchmarks.peers                     # Measure every set, and rewrite the file.
python -m benchmarks.peers --check iris wine   # Compare some sets with the file.
"""

import argparse
import sys
import warnings
from functools import partial
from statistics import fmean

from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks import accuracy, datasets, weka


def pruned_tree():
    # From the largest down, so that a tie goes to the smaller tree.
    alphas = {"ccp_alpha": [0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0003, 0.0001, 0]}
    return GridSearchCV(DecisionTreeClassifier(random_state=0), alphas, cv=5)


def tuned_neighbours():
    settings = {"n_neighbors": [1, 3, 5, 7, 11, 15, 21], "p": [1, 2]}
    return GridSearchCV(KNeighborsClassifier(), settings, cv=3)


SCIKIT_LEARN = {
    "cart_pruned": pruned_tree,
    "knn_tuned": tuned_neighbours,
    "svc": SVC,
    "mlp": partial(MLPClassifier, random_state=0),
    "forest": partial(RandomForestClassifier, random_state=0),
}
NAMES = [*SCIKIT_LEARN, *weka.CLASSIFIERS]


def measure(name, peer):
    """The peer's mean accuracy over the folds of a set, and its mean size if it has one."""
    if peer in SCIKIT_LEARN:
        size = _n_leaves if peer == "cart_pruned" else None
        return accuracy.cross_validate(accuracy.prepared(SCIKIT_LEARN[peer]()), name, size)
    X, y = datasets.load(name)
    folds = [weka.run(peer, X, y, train, test) for train, test in datasets.folds(y)]
    return {key: fmean(fold[key] for fold in folds) for key in ("accuracy", "size")}


def _n_leaves(pipeline):
    return pipeline[-1].best_estimator_.get_n_leaves()


def line(name, peer):
    """The line of peers.tsv for a set and a peer, measured now."""
    figures = measure(name, peer)
    size = f"{figures['size']:.1f}" if "size" in figures else ""
    return f"{name}\t{peer}\t{figures['accuracy']:.2f}\t{size}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=datasets.NAMES, help="all by default")
    parser.add_argument("--peers", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--check", action="store_true", help="compare, and leave the file alone")
    options = parser.parse_args(arguments)
    if unknown := set(options.sets) - set(datasets.NAMES):
        parser.error(f"no set is called {', '.join(sorted(unknown))}")
    if weka.CLASSIFIERS.keys() & options.peers and not weka.JAR.exists():
        parser.error("j48 and jrip need Debian's weka package; install it, or choose --peers")

    header, *lines = datasets.PEERS_FILE.read_text().splitlines()
    stored, n_different = {tuple(each.split("\t")[:2]): each for each in lines}, 0
    for name in options.sets:
        for peer in options.peers:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The least populated class")
                new, old = line(name, peer), stored.get((name, peer))
            print(new if new == old else f"{new}\tdiffers from: {old}", flush=True)
            stored[name, peer], n_different = new, n_different + (new != old)
    if options.check:
        return int(n_different > 0)
    datasets.PEERS_FILE.write_text("\n".join([header, *stored.values(), ""]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
