"""The exact method, which minimises the stress over all pairs and tries to escape local minima."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from fastmine.models.mds.descent import Step, descend
from fastmine.models.mds.pairs import Pairs

_ROUGH = 1e-3  # the tolerance of descents that only have to find their basin
# Large maps have a few deep minima, whose stresses differ by a part in a thousand. Random starts on
# samples find them cheaply. The more that near pairs weigh, the larger the samples must be.
_MIN_POINTS_TO_SAMPLE = 600
_SAMPLES = ((1, 400), (4, 750), (4, 750))  # by power: how many, and of how many points
_N_RANDOM_STARTS = 3
_TRIAL_STEPS = 5


@dataclass(frozen=True)
class Optimiser:
    pairs: Pairs
    tolerance: float
    max_steps: int
    n_threads: int | None

    def run(self, start: np.ndarray, alternatives: list[np.ndarray]) -> Iterator[Step]:
        """Yield each best map so far. An alternative start takes over if it soon leads."""
        best = Step(start, np.inf)
        for step in self._steps(start, alternatives):
            if step.stress < best.stress:
                yield (best := step)

    def starts_from_samples(self, n_dims: int, generator: np.random.Generator) -> list[np.ndarray]:
        """Map a few samples from random starts, and extend the best map of each to all points."""
        n, starts = len(self.pairs), []
        n_samples, size = _SAMPLES[self.pairs.power]
        size = min(size, n // 4)
        for first in range(0, n_samples * size, size) if n >= _MIN_POINTS_TO_SAMPLE else ():
            sample = self.pairs.subset(slice(first, first + size), self.n_threads)
            if not sample.norm:
                continue
            tries = (random_start(sample, n_dims, generator) for _ in range(_N_RANDOM_STARTS))
            ends = (_last(descend(sample, start, 2e-4, 100)) for start in tries)
            anchors = sample.as_anchors(min(ends, key=lambda step: step.stress).points)
            starts.append(anchors.place(self.pairs.items, self.n_threads, own=first))
        return starts

    def _steps(self, start: np.ndarray, alternatives: list[np.ndarray]) -> Iterator[Step]:
        best = yield from self._descend(start, max(self.tolerance, _ROUGH))
        # Under the global stress a second round seldom gains, and adds a third to the time.
        for _ in range(2 if self.pairs.power and len(self.pairs) >= _MIN_POINTS_TO_SAMPLE else 1):
            # Gradient steps cannot move a point past others to the side where it belongs. So each
            # is placed afresh among the others, which lowers the stress by up to 0.7%.
            anchors = self.pairs.as_anchors(best.points)
            moved = anchors.place(self.pairs.items, self.n_threads, own=0)
            if alternatives:
                starts = [moved, *alternatives]
                trials = (_last(self._descend(each, _ROUGH, _TRIAL_STEPS)) for each in starts)
                moved, alternatives = min(trials, key=lambda step: step.stress).points, []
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
