"""Accuracy and size of the pruned tree and of its simplified rules."""

import numpy as np

import fastmine as fm
from benchmarks import accuracy, datasets
from benchmarks.harness.contender import Contender, grid

TREE = Contender("fastmine tree", lambda: fm.SSVTreeClassifier())
RULES = Contender("fastmine rules", lambda: fm.SSVTreeClassifier(simplify=True))


def n_rules(model):
    return len(model.rules_) if model.simplify else model.n_leaves_


def flip_a_fifth(y):
    """Move a random fifth of the rows to another class, each as likely as the next."""
    rng = np.random.default_rng(0)
    classes, codes = np.unique(y, return_inverse=True)
    rows = rng.choice(len(y), len(y) // 5, replace=False)
    codes[rows] += rng.integers(1, len(classes), len(rows))
    return classes[codes % len(classes)]


@grid(datasets.NAMES, [TREE, RULES])
def bench_tree_accuracy(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case, n_rules))


@grid(["breast-wisconsin", "shuttle"], [TREE])
def bench_tree_noise(record, case, contender):
    for labels, relabel in {"clean labels": None, "20% flipped": flip_a_fifth}.items():
        record(
            contender=labels, **accuracy.cross_validate(contender.make(), case, n_rules, relabel)
        )
