"""The pytest plugin: it gathers the rows of each `bench_<job>` function, prints and stores them."""

import platform
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version

import joblib
import pytest
from rich.console import Console
from rich.markdown import Markdown

from benchmarks.figures import pages, results, tables
from benchmarks.figures.fields import FIELDS
from benchmarks.harness import timing
from benchmarks.harness.contender import Contender


@dataclass
class Progress:
    """What a job has measured so far."""

    rows: list[dict] = field(default_factory=list)
    pending: set[str] = field(default_factory=set)  # the node ids that have not passed
    distributions: set[str] = field(default_factory=lambda: {"fastmine", "numpy", "scikit-learn"})
    condense: object = list  # turns the recorded rows into those that are stored


_jobs = defaultdict(Progress)


def pytest_addoption(parser):
    parser.addoption(
        "--write-docs",
        action="store_true",
        help="store the figures of the jobs that ran in full, and rewrite the docs from them",
    )


def pytest_configure(config):
    # Unlike -k and -m, a node id hides the job's other cases from collection.
    if config.getoption("write_docs") and any("::" in arg for arg in config.args):
        raise pytest.UsageError("With --write-docs, select jobs by -k and not by node id.")


def pytest_itemcollected(item):
    _progress(item).pending.add(item.nodeid)
    if marker := item.get_closest_marker("condense"):
        _progress(item).condense = marker.kwargs["by"]


def pytest_runtest_makereport(item, call):
    if call.when == "call" and call.excinfo is None:
        _progress(item).pending.discard(item.nodeid)


@pytest.fixture
def record(request):
    """`record(**figures)` adds a row to the job's results, for this case and contender."""
    params = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    progress, contender = _progress(request.node), params.get("contender", Contender("fastmine"))
    labels = {"case": str(params.get("case", "all")), "contender": contender.name}
    if contender.is_peer:
        labels["peer"] = True

    def record(**figures):
        if unknown := figures.keys() - FIELDS.keys() - {"peer"}:
            raise KeyError(f"Add {', '.join(sorted(unknown))} to FIELDS in figures/fields.py.")
        progress.distributions |= {contender.distribution} - {None}
        progress.rows.append(labels | {k: v for k, v in figures.items() if v is not None})

    return record


@pytest.fixture
def measure(benchmark, record):
    """`measure(call, quality)` records the time and memory of `call()` and `quality(output)`."""
    return lambda call, quality=None: record(**timing.measure(benchmark, call, quality))


def pytest_terminal_summary(terminalreporter, config):
    console, n_stored = Console(), 0
    console.width = max(console.width, 120)
    for job, progress in _jobs.items():
        if not progress.rows:
            continue
        run = _run(progress, config)
        console.print(Markdown(f"## {job}\n\n{tables.render(job, run)}"))
        if not config.getoption("write_docs"):
            continue
        if progress.pending:
            terminalreporter.line(f"Not stored: {len(progress.pending)} of its calls are missing.")
        else:
            results.save(job, run)
            n_stored += 1
    if n_stored:
        pages.write()
        terminalreporter.line(f"Jobs stored: {n_stored}. The docs are rewritten.")


def _progress(item):
    return _jobs[item.originalname.removeprefix("bench_")]


def _run(progress, config):
    machine = config.hook.pytest_benchmark_generate_machine_info(config=config)
    cpu = machine["cpu"].get("brand_raw", machine["machine"])
    versions = {name: version(name) for name in sorted(progress.distributions)}
    return results.Run(
        date.today().isoformat(),
        f"{joblib.cpu_count()} cores of {cpu}, {platform.system()}",
        {"Python": platform.python_version()} | versions,
        progress.condense(progress.rows),
    )
