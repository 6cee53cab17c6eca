"""The pytest plugin: each `bench_<job>` function records results and gets its own tables."""

from collections import Counter, defaultdict

import pytest

from benchmarks.harness import report, tables, timing
from benchmarks.harness.contender import Contender

_collected = Counter()
_layouts = {}
_results = defaultdict(list)


def pytest_addoption(parser):
    parser.addoption(
        "--write-docs",
        action="store_true",
        help="rewrite the tables in docs/performance.md of the jobs that ran in full",
    )


def pytest_configure(config):
    # Unlike -k and -m, a node id hides the job's other cases from collection.
    if config.getoption("write_docs") and any("::" in arg for arg in config.args):
        raise pytest.UsageError("With --write-docs, select jobs by -k and not by node id.")


def pytest_itemcollected(item):
    marker = item.get_closest_marker("table")
    _layouts[_job(item)] = marker.kwargs["layout"] if marker else tables.speed
    _collected[_job(item)] += 1


@pytest.fixture
def record(request):
    """`record(value)` hands one result to the job's layout."""
    params = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    job = _job(request.node)
    case, contender = params.get("case", job), params.get("contender", Contender("fastmine"))
    return lambda value: _results[job].append(tables.Result(case, contender, value))


@pytest.fixture
def measure(benchmark, record):
    """`measure(call, quality)` records the time and memory of `call()` and `quality(output)`."""
    return lambda call, quality=None: record(timing.measure(benchmark, call, quality))


def pytest_terminal_summary(terminalreporter, config):
    for job, results in _results.items():
        job_tables = _layouts[job](results)
        report.show(job, job_tables)
        if not config.getoption("write_docs"):
            continue
        if len(results) == _collected[job]:
            footer = report.provenance(_cpu(config), [result.contender for result in results])
            report.write(job, job_tables, footer)
            terminalreporter.line(f"Written to {report.PAGE.name}.")
        else:
            terminalreporter.line(f"Not written: {len(results)} of {_collected[job]} measured.")


def _job(item):
    return item.originalname.removeprefix("bench_")


def _cpu(config):
    machine = config.hook.pytest_benchmark_generate_machine_info(config=config)
    return machine["cpu"].get("brand_raw", machine["machine"])
