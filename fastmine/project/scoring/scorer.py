"""Scores one file with a model, batch by batch."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmine.data.columns import loose_spelling, spelling
from fastmine.data.schema import Encoded
from fastmine.models.base import decide
from fastmine.project.scoring.drift import Counts, DriftDetector
from fastmine.project.scoring.formats import Text, format_of
from fastmine.project.scoring.pipeline import in_order
from fastmine.project.scoring.rejects import open_rejects
from fastmine.project.scoring.sources import InputFile, open_for

_BATCH_CELLS = 2**21  # of input and output together: a model may have many classes


class Part(NamedTuple):
    """A file to score, and where its results go."""

    source: Path
    out: Path
    rejects: Path | None
    keys: dict[str, str | None]  # columns that its folders' names hold, as in year=2024


@dataclass(frozen=True)
class Scorer:
    """A model with the options for reading its input. Dask workers get a copy."""

    model: Any
    reading: dict[str, Any]  # options of `open_batches`

    def score(
        self, part: Part, watch: Callable[[Counts], None] = lambda counts: None
    ) -> tuple[Counts, list[str]]:
        """Write the part's results. Returns its counts, and the names of the added columns."""
        detector = DriftDetector(self.model)
        schema = detector.schema
        counts = Counts.empty(schema)
        with (
            open_rejects(part.source, part.rejects) as rejects,
            open_for(schema, part.source, self.reading, rejects.add) as batches,
        ):
            source = InputFile(part.source, batches, schema, part.keys)
            step = _Step(self.model, detector, source, part.out)
            size = _BATCH_CELLS // (len(source.names) + len(step.added)) + 1
            results = in_order(step, source.batches(size))
            first = next(results)
            with step.format.open(part.out, first.schema) as write, closing(results):
                for result in chain([first], results):
                    for row, text, reason in result.rejected:
                        rejects.add(None, text, reason, counts.n_read + row + 1)
                    counts += result.counts
                    watch(counts)
                    write(result.packed)
        counts.n_rejected = rejects.count
        return counts, step.added.names

    def survey(self, part: Part, names: Collection[str]) -> Counts:
        """The counts of those columns, without the cost of scoring and writing."""
        detector = DriftDetector(self.model, names)
        schema, needed = detector.schema, DriftDetector(self.model).schema
        with open_for(needed, part.source, self.reading, lambda *_: None) as batches:
            source = InputFile(part.source, batches, schema, part.keys)
            by_batch = in_order(
                lambda batch: detector.count(source.read(batch)[0])[0],
                source.batches(_BATCH_CELLS // len(schema) + 1),
            )
            return sum(by_batch, Counts.empty(schema))


class _Result(NamedTuple):
    packed: Any
    schema: pa.Schema
    counts: Counts
    rejected: list[tuple[int, str, str]]  # the index in the batch, the text and the reason


class _Step:
    """What is done to each batch, on any thread."""

    def __init__(self, model: Any, detector: DriftDetector, source: InputFile, out: Path) -> None:
        self._model, self._detector = model, detector
        self._read, self._as_given = source.read, Text(source.layout.get("separator") or ",", ".")
        self.format = format_of(out, source.layout)
        classes = getattr(model, "classes_", np.empty(0))
        self._labels = self.format.labels(classes) if len(classes) else None
        fields = [("prediction", pa.float64() if self._labels is None else self._labels.type)]
        fields += [(f"probability_{spelling(label)}", pa.float64()) for label in classes.tolist()]
        self.added = _renamed([*fields, ("doubt", pa.string())], source.names)

    def __call__(self, batch: pa.RecordBatch) -> _Result:
        values, problems = self._read(batch)
        rejected, rows = [], sorted(problems)
        if rows:
            columns = [column.take(rows).to_pylist() for column in batch.columns]
            for row, *cells in zip(rows, *columns, strict=True):
                rejected.append((row, self._as_given.line(cells), problems[row]))
            batch = batch.take(np.delete(np.arange(len(batch)), rows))
        doubts, counts = self._detector.inspect(values)
        counts.n_rejected = len(rows)
        if len(values):
            added = [*self._predict(values), doubts]
        else:
            added = [pa.array([], field.type) for field in self.added]
        schema = pa.schema([*batch.schema, *self.added], batch.schema.metadata)
        scored = pa.RecordBatch.from_arrays([*batch.columns, *added], schema=schema)
        return _Result(self.format.pack(scored), schema, counts, rejected)

    def _predict(self, values: np.ndarray) -> list[pa.Array]:
        model = self._model
        table = Encoded(model.schema_, values, np.isnan(values).any(axis=0))
        if self._labels is None:
            return [pa.array(model.predict(table), pa.float64())]
        # Every classifier decides from its probabilities, so one pass gives both.
        probabilities = model.predict_proba(table)
        labels = self._labels.take(decide(probabilities, model.cost_matrix_))
        return [labels, *map(pa.array, np.ascontiguousarray(probabilities.T, np.float64))]


def _renamed(fields: list[tuple[str, pa.DataType]], names: list[str]) -> pa.Schema:
    """The fields, with underscores after a name that is taken. Databases ignore letter case."""
    taken, types = set(map(loose_spelling, names)), {}
    for name, kind in fields:
        while loose_spelling(name) in taken or name in types:
            name += "_"
        types[name] = kind
    return pa.schema(types)
