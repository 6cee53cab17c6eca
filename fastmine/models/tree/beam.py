"""Beam search over whole trees: each climbs by random changes, and the worse half drop out."""

from math import ceil, sqrt
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastmine._core import dispatch
from fastmine._core.ssv import Grower
from fastmine._core.table.presort import SortedColumns
from fastmine._core.tree.nodes import Kind
from fastmine.data.folds import Fold
from fastmine.models.tree.coded import CodedTable, join_records
from fastmine.models.tree.pruning import PruningPath
from fastmine.models.tree.training import Training
from fastmine.rules.routing import Router

if TYPE_CHECKING:
    from fastmine._core.beam.climber import Climber

_N_HYPERPLANES = 16
_SKETCHED_SIZES = 4, 16  # the subtrees of a large tree are poor small trees
_PRIOR_ROWS = 4  # are added to a leaf's classes for its log loss, in their overall shares
_WANTED_ROWS = 10  # in a leaf for numbers, since the search would fence in single outliers
_N_STEPS = 5  # in a round, for each place in the beam
_SPARE_LEAVES = 3
_N_LAST_SWEEPS = 5
_N_EXTRA_ROUNDS = 2


class _Settings(NamedTuple):
    price: float  # of each nat that describes a test, in errors or nats
    starts: float  # the share of the beam's width that gets a root of its own
    sketch_steps: int  # of the short search in a fold
    cells: float  # in a table that is k times as large, the search takes 1 / sqrt(k) of its steps


# Errors have many local optima, and smooth losses gain more from climbing than from new starts.
_FOR_ERRORS = _Settings(0.3, 1, 12, 100_000)
_FOR_ESTIMATES = _Settings(0.5, 0.4, 4, 1_000_000)

# A tree as the climber keeps it: its loss, its number of leaves, its hash and its branches.
Found = tuple[float, int, int, bytes]
_loss = itemgetter(0)


class BeamOptions(NamedTuple):
    width: int
    max_leaves: int
    is_oblique: bool
    seed: int
    min_leaf: int
    min_share: float
    max_depth: int
    max_features: int | None


class Beam:
    """Searches trees of up to `horizon` leaves for some rows. Below those, growth is greedy."""

    def __init__(
        self,
        grower: Grower,
        columns: SortedColumns,
        training: Training,
        rows: np.ndarray,
        options: BeamOptions,
    ) -> None:
        self._grower, self._columns, self._training, self._rows = grower, columns, training, rows
        self._options, self.horizon = options, dispatch.climber.HORIZON
        self._max_leaves = min(options.max_leaves, 2 ** min(options.max_depth, 62))
        self._settings = _FOR_ERRORS if training.objective == "errors" else _FOR_ESTIMATES
        self._table = CodedTable(columns, training, rows, self._hyperplanes())
        self._climber = self._make_climber()
        # A step scans the slots of each class too, and routes each row at the cost of ten columns.
        n_columns, n_slots = self._table.edges.shape
        cells = (len(rows) + n_slots * training.n_classes) * (n_columns + 10)
        self._effort = min(1, sqrt(self._settings.cells / cells))
        self._sketches = [self._climber.leaf]
        self._results: dict[int, list[Found]] = {}

    def pruning_path(self, method: str | None) -> PruningPath:
        """A fold gets only sketches. The full search waits until the number of leaves is known."""
        top, sizes = min(self._max_leaves, self.horizon), []
        if method == "leaves":
            # Folds are pruned to the same alpha, so they must be able to pass the limit on leaves.
            top = min(top + _SPARE_LEAVES, self.horizon)
            sizes = [size for size in _SKETCHED_SIZES if 1.5 * size < top]
        trees = [self.router(self._sketch(size)) for size in sizes]
        is_final = method != "leaves" and len(self._rows) == len(self._training.labels)
        trees.append(self._complete(self.search(top)[0] if is_final else self._sketch(top)))
        objective = self._training.objective
        return BeamPath(self, [PruningPath(tree, method, objective) for tree in trees])

    def search(self, n_leaves: int) -> list[Found]:
        """The best tree of at most so many leaves, and then the next best ones of its size."""
        if n_leaves not in self._results:
            self._results[n_leaves] = self._narrow(n_leaves)
        return self._results[n_leaves]

    def runners_up(self, n_leaves: int) -> list[Found]:
        """The other trees of a search that asked for so many leaves, or that gave them."""
        for size, (best, *others) in self._results.items():
            if n_leaves in (size, best[1]):
                return others
        return []

    def router(self, found: Found) -> Router:
        return self._table.router(*self._climber.nodes(found))

    def _sketch(self, n_leaves: int) -> Found:
        """A short climb of one tree, which starts from the sketch before."""
        climber, n_steps = self._climber, round(self._settings.sketch_steps * self._effort)
        tree = climber.climb(climber.resize(self._sketches[-1], n_leaves), n_leaves, n_steps)
        self._sketches.append(tree)
        return tree

    def _narrow(self, n_leaves: int) -> list[Found]:
        """Climb and halve the beam until one tree is left."""
        climber, width = self._climber, self._options.width * self._effort
        start = next((tree for tree in self._sketches if tree[1] >= n_leaves), self._sketches[-1])
        beam = [climber.resize(start, n_leaves)]
        for _ in range(ceil(width * self._settings.starts) - 1):
            beam.append(climber.restart(beam[0], n_leaves))
        seen: dict[int, Found] = {}
        while not seen or len(beam) > 1:
            distinct = {tree[2]: tree for tree in sorted(beam, key=_loss, reverse=True)}
            seen |= distinct
            beam = sorted(distinct.values(), key=_loss)[: (len(distinct) + 1) // 2]
            n_steps = ceil(_N_STEPS * width / len(beam))
            beam = [climber.climb(tree, n_leaves, n_steps, seen) for tree in beam]
        best = climber.resize(beam[0], n_leaves, _N_LAST_SWEEPS)
        seen[best[2]] = best
        # A tree that needs fewer leaves than it may have has met few others of its size.
        for _ in range(_N_EXTRA_ROUNDS):
            if len(_like_the_best(seen)) >= self._options.width:
                break
            best = climber.climb(best, best[1], ceil(_N_STEPS * width), seen)
        return _like_the_best(seen)[: self._options.width]

    def _make_climber(self) -> "Climber":
        training, rows, options = self._training, self._rows, self._options
        weights = training.weight_of(rows)
        shares = np.bincount(training.labels[rows], weights, training.n_classes) / weights.sum()
        prior_weight = _PRIOR_ROWS * training.unit if training.objective == "probability" else 1e-3
        min_weight = options.min_share * training.weight_of().sum()
        wanted = options.min_leaf
        if training.objective == "squared":
            wanted = max(wanted, min(_WANTED_ROWS, len(rows) // 100))
        wanted_weight = (wanted - 0.5) * weights.mean() if wanted > 1 else 0
        return dispatch.climber.Climber(
            self._table,
            rows,
            training.objective,
            training.labels,
            training.weights,
            training.amounts,
            training.costs,
            (shares + 1e-6) * prior_weight,
            price=self._settings.price * training.unit,
            min_rows=options.min_leaf,
            min_weight=min_weight,
            wanted_weight=max(wanted_weight, 0.999999 * min_weight),
            max_depth=options.max_depth,
            max_features=options.max_features or len(self._table.codes),
            seed=options.seed,
        )

    def _grow(self, rows: np.ndarray, depth: int) -> Router:
        columns = self._columns.subset(self._training.mask(rows), self._training.n_threads)
        return Router(*self._grower.grow(columns, depth))

    def _hyperplanes(self) -> list[np.ndarray]:
        """The terms of the greedy tree's oblique tests that divide the most weight."""
        if not self._options.is_oblique:
            return []
        nodes, terms = self._grow(self._rows, 0)
        nodes = nodes[nodes["kind"] == Kind.OBLIQUE]
        nodes = nodes[(-nodes["weight"]).argsort(kind="stable")[:_N_HYPERPLANES]]
        return [terms[first : first + n] for first, n in nodes[["first_term", "n_terms"]].tolist()]

    def _complete(self, found: Found) -> Router:
        """The tree with each leaf grown greedily to the end, if the limits leave room for that."""
        tree = self.router(found)
        if self._max_leaves <= self.horizon:
            return tree
        ends = tree.find_leaves(self._training.table.values, self._training.n_threads, self._rows)
        parts, depths = [], [0] * len(tree.nodes)
        for i, node in enumerate(tree.nodes):
            if node["right"]:
                depths[i + 1] = depths[i + node["right"]] = depths[i] + 1
            terms = tree.terms[node["first_term"] :][: node["n_terms"]]
            if node["right"] or not node["entropy"]:
                parts.append(Router(tree.nodes[i : i + 1], terms))
            else:
                parts.append(self._grow(self._rows[ends == i], depths[i]))
        nodes, terms = map(join_records, zip(*parts, strict=True))
        starts = np.cumsum([0, *(len(part.nodes) for part in parts)])
        splits = np.flatnonzero(tree.nodes["right"])
        rights = splits + tree.nodes["right"][splits]
        nodes["right"][starts[splits]] = starts[rights] - starts[splits]
        nodes["first_term"] = nodes["n_terms"].cumsum() - nodes["n_terms"]
        return Router(nodes, terms)


def _like_the_best(seen: dict[int, Found]) -> list[Found]:
    """The trees with as many leaves as the best one, in order of loss."""
    ranked = sorted(seen.values(), key=_loss)
    return [tree for tree in ranked if tree[1] == ranked[0][1]]


class BeamPath(PruningPath):
    """For each size, the best among the subtrees of a few trees."""

    prior_alpha = 3.0  # a search removes more errors by chance than greedy growth does

    def __init__(self, beam: Beam, paths: list[PruningPath]) -> None:
        self._beam, self._paths, self.method = beam, paths, paths[0].method
        self.strengths = paths[0].strengths
        self._choice = np.zeros(len(self), int)
        if len(paths) > 1:
            gains = self._side_by_side([np.append(0, path.strengths.cumsum()) for path in paths])
            self._choice = gains.argmax(axis=0)
            self.strengths = -np.sort(-np.diff(gains.max(axis=0)).round(9))

    def tree(self, n_leaves: int) -> Router:
        if self.method == "leaves" and 1 < n_leaves <= self._beam.horizon:
            return self._beam.router(self._beam.search(n_leaves)[0])
        return self._paths[self._choice[n_leaves - 1]].tree(n_leaves)

    def alternatives(self, n_leaves: int) -> list[Router]:
        return [self._beam.router(found) for found in self._beam.runners_up(n_leaves)]

    def training_costs(self) -> np.ndarray:
        return self._chosen([path.training_costs() for path in self._paths])

    def held_out_costs(self, training: Training, fold: Fold) -> np.ndarray:
        return self._chosen([path.held_out_costs(training, fold) for path in self._paths])

    def _chosen(self, curves: list[np.ndarray]) -> np.ndarray:
        return self._side_by_side(curves)[self._choice, np.arange(len(self))]

    @staticmethod
    def _side_by_side(curves: list[np.ndarray]) -> np.ndarray:
        """One row for each curve by size. A short one keeps its last value."""
        sizes = np.arange(max(map(len, curves)))
        return np.array([curve.take(sizes, mode="clip") for curve in curves])
