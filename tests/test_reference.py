"""The docstrings that the API reference is built from."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

import fastmine

ROOT = Path(__file__).parents[1]
PACKAGE = Path(fastmine.__file__).parent


def examples():
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        if parts[-1] != "__main__":
            module = import_module(".".join(parts).removesuffix(".__init__"))
            yield from (each for each in doctest.DocTestFinder().find(module) if each.examples)


@pytest.mark.parametrize("example", list(examples()), ids=lambda example: example.name)
def test_the_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS), []
    outcome = runner.run(example, out=report.append)
    pyplot.close("all")
    assert not outcome.failed, "".join(report)
