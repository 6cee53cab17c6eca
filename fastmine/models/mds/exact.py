"""The exact method: a map on all pairs, with two ways out of local minima."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from fastmine.models.mds.descent import Step, descend
from fastmine.models.mds.pairs import Pairs

_ROUGH = 1e-3  # the tolerance of descents that only have to find their valley
# Maps of many points have a few deep valleys, which differ by a part in a thousand. Random starts
# on samples find them cheaply; the more that near pairs weigh, the more points it takes.
_MIN_SCOUTED = 600
_SAMPLES = ((1, 400), (4, 750), (4, 750))  # by power: how many, and of how many points
_N_GUESSES = 3
_TRIAL_STEPS = 5


@dataclass(frozen=True)
class Optimiser:
    pairs: Pairs
    tolerance: float
    max_steps: int
    n_threads: int | None

    def run(self, start: np.ndarray, rivals: list[np.ndarray]) -> Iterator[Step]:
        """Each map that is better than all before it. A rival start takes over if it soon leads."""
        best = Step(start, np.inf)
        for step in self._steps(start, rivals):
            if step.stress < best.stress:
                yield (best := step)

    def scout(self, n_dims: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Starts from the best maps of a few samples."""
        n, starts = len(self.pairs), []
        n_samples, size = _SAMPLES[self.pairs.power]
        size = min(size, n // 4)
        for first in range(0, n_samples * size, size) if n >= _MIN_SCOUTED else ():
            sample = self.pairs.among_only(slice(first, first + size), self.n_threads)
            if not sample.norm:
                continue
            guesses = (random_start(sample, n_dims, generator) for _ in range(_N_GUESSES))
            ends = (_last(descend(sample, guess, 2e-4, 100)) for guess in guesses)
            anchors = sample.as_anchors(min(ends, key=lambda step: step.stress).points)
            starts.append(anchors.place(self.pairs.items, self.n_threads, own=first))
        return starts

    def _steps(self, start: np.ndarray, rivals: list[np.ndarray]) -> Iterator[Step]:
        best = yield from self._descend(start, max(self.tolerance, _ROUGH))
        # Under the global stress a second round seldom gains, and adds a third to the time.
        for _ in range(2 if self.pairs.power and len(self.pairs) >= _MIN_SCOUTED else 1):
            # A descent cannot take a point through the crowd to the side where it belongs. So each
            # is placed afresh among the others, which lowers the stress by up to 0.7%.
            anchors = self.pairs.as_anchors(best.points)
            moved = anchors.place(self.pairs.items, self.n_threads, own=0)
            if rivals:
                trials = (
                    _last(self._descend(each, _ROUGH, _TRIAL_STEPS)) for each in [moved, *rivals]
                )
                moved, rivals = min(trials, key=lambda step: step.stress).points, []
            found = yield from self._descend(moved, self.tolerance)
            if found.stress > best.stress:
                yield from self._descend(best.points, self.tolerance)
            if found.stress > (1 - _ROUGH) * best.stress:
                return
            best = found

    def _descend(
        self, points: np.ndarray, tolerance: float, max_steps: int | None = None
    ) -> Generator[Step, None, Step]:
        for step in descend(self.pairs, points, tolerance, max_steps or self.max_steps):
            yield step
        return step


def random_start(pairs: Pairs, n_dims: int, generator: np.random.Generator) -> np.ndarray:
    return generator.normal(0, typical_distance(pairs) / 3, (len(pairs), n_dims))


def typical_distance(pairs: Pairs) -> float:
    return float(np.sqrt(2 * pairs.norm / pairs.weights.sum()))


def _last(steps: Iterator[Step]) -> Step:
    return deque(steps, maxlen=1)[0]
