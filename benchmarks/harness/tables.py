"""Layouts, which turn a job's results into tables.

A table is a list of rows, and a row maps column titles to text.
"""

from typing import Any, NamedTuple

from benchmarks.harness.contender import Contender


class Result(NamedTuple):
    case: Any
    contender: Contender
    value: Any


def by_case(results):
    """{case: {contender's name: result}}, in the order of the run."""
    rows = {}
    for result in results:
        rows.setdefault(result.case, {})[result.contender.name] = result
    return rows


def speed(results, tags=()):
    """fastmine against the fastest peer and the fastest with each tag; then every peer."""
    summary, details = [], []
    for case, row in by_case(results).items():
        ours = [result for result in row.values() if not result.contender.is_peer]
        peers = [result for result in row.values() if result.contender.is_peer]
        summary.append({"case": str(case)} | _cells(ours))
        if peers:
            details.append({"case": str(case)} | _cells(peers))
        if ours and peers:
            summary[-1] |= _speedups(ours[0], peers, tags)
    return [summary, details] if details else [summary]


def measurement_cell(measurement):
    seconds, extra_bytes, quality = measurement
    memory = "n/a" if extra_bytes is None else f"{extra_bytes / 1e6:,.1f} MB"
    return "\n".join(filter(None, [duration(seconds), memory, quality]))


def ratio(numerator, denominator):
    return f"{numerator / denominator:,.2f}x"


def _cells(results):
    return {result.contender.name: measurement_cell(result.value) for result in results}


def _speedups(ours, peers, tags):
    peers = sorted(peers, key=lambda peer: peer.value.seconds)
    cells = {
        "fastest peer": f"{peers[0].contender.name}\n{measurement_cell(peers[0].value)}",
        "vs fastest": ratio(peers[0].value.seconds, ours.value.seconds),
    }
    for tag in tags:
        if fastest := next((peer for peer in peers if tag in peer.contender.tags), None):
            cells[f"vs {tag}"] = ratio(fastest.value.seconds, ours.value.seconds)
    return cells


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"
