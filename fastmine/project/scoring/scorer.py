"""Scores one file with a model, batch by batch."""

from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastmine.data.columns import loose_spelling
from fastmine.project.scoring.answers import Answers
from fastmine.project.scoring.drift import Counts, DriftDetector
from fastmine.project.scoring.formats import Text, format_of
from fastmine.project.scoring.pipeline import in_order
from fastmine.project.scoring.rejects import open_rejects
from fastmine.project.scoring.request import Request
from fastmine.project.scoring.sources import InputFile, open_for

_BATCH_CELLS = 2**21  # of input and output together: a model may have many classes
_SAMPLING_WORK = 64  # sampled reasons get so much smaller batches, since Ctrl-C waits for one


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
    request: Request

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
            step = _Step(self, detector, source, part.out)
            size = _BATCH_CELLS // (len(source.names) + len(step.added))
            if self.request.reasons and not self.model.has_exact_contributions():
                size //= _SAMPLING_WORK
            results = in_order(step, source.batches(size + 1))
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

    def __init__(
        self, scorer: Scorer, detector: DriftDetector, source: InputFile, out: Path
    ) -> None:
        self._detector, self._source = detector, source
        self._as_given = Text(source.layout.get("separator") or ",", ".")
        self.format = format_of(out, source.layout)
        self._answers = Answers(scorer.model, scorer.request, self.format)
        self.added = _renamed([*self._answers.fields, ("doubt", pa.string())], source.names)

    def __call__(self, batch: pa.RecordBatch) -> _Result:
        values, problems = self._source.read(batch)
        rejected, rows = [], sorted(problems)
        if rows:
            columns = [column.take(rows).to_pylist() for column in batch.columns]
            for row, *cells in zip(rows, *columns, strict=True):
                rejected.append((row, self._as_given.line(cells), problems[row]))
            batch = batch.take(np.delete(np.arange(len(batch)), rows))
        doubts, counts = self._detector.inspect(values)
        counts.n_rejected = len(rows)
        answers, counts.n_flagged = self._answers(values, self._source.cells(batch))
        schema = pa.schema([*batch.schema, *self.added], batch.schema.metadata)
        scored = pa.RecordBatch.from_arrays([*batch.columns, *answers, doubts], schema=schema)
        return _Result(self.format.pack(scored), schema, counts, rejected)


def _renamed(fields: list[tuple[str, pa.DataType]], names: list[str]) -> pa.Schema:
    """The fields, with underscores after a name that is taken. Databases ignore letter case."""
    taken, types = set(map(loose_spelling, names)), {}
    for name, kind in fields:
        while loose_spelling(name) in taken or name in types:
            name += "_"
        types[name] = kind
    return pa.schema(types)
