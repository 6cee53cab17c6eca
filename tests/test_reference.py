"""The docstrings that the API reference is built from."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString

import fastmine
from fastmine.data.files.streaming import open_batches
from fastmine.models.base import Estimator
from fastmine.project.scoring import predict_file
from fastmine.store import contains_rows

ROOT = Path(__file__).parents[1]
PACKAGE = Path(fastmine.__file__).parent
PUBLIC = {
    **{name: getattr(fastmine, name) for name in fastmine.__all__},
    **{f"plot.{name}": getattr(fastmine.plot, name) for name in fastmine.plot.__all__},
    "data.files.streaming.open_batches": open_batches,
    "project.scoring.predict_file": predict_file,
    "store.contains_rows": contains_rows,
}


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


def members():
    """The methods and properties that the API pages show, each once."""
    found = {}
    for owner in filter(inspect.isclass, PUBLIC.values()):
        protocol = vars(Estimator) if issubclass(owner, Estimator) else ()
        for name, member in inspect.getmembers(owner):
            if name.startswith("_") or name in protocol:
                continue
            function = member.func if isinstance(member, cached_property) else member
            function = getattr(function, "fget", function)
            function = getattr(function, "__func__", function)
            if inspect.isfunction(function) and function.__module__.startswith("fastmine"):
                found[function.__qualname__] = function, callable(member)
    return found


def check_signature(function, docstring):
    """Every parameter is listed in order, with a type and a description, and so is the result."""
    signature = inspect.signature(function)
    listed = [name.strip(" *") for each in docstring["Parameters"] for name in each.name.split(",")]
    assert listed == [name for name in signature.parameters if name not in ("self", "cls")]
    for each in docstring["Parameters"]:
        assert each.desc, each.name
        assert each.type or each.name.startswith("*"), each.name
    if not inspect.isclass(function) and signature.return_annotation not in (None, "None"):
        assert docstring["Returns"] or docstring["Yields"]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    thing = PUBLIC[name]
    docstring = NumpyDocString(inspect.cleandoc(thing.__doc__))
    assert docstring["Summary"]
    assert any(line.startswith(">>>") for line in docstring["Examples"])
    if not inspect.isclass(thing):
        check_signature(thing, docstring)
    elif thing is not fastmine.DataWarning:
        assert docstring["Attributes"]
        # Users do not construct results, such as an Evaluation, so these list only attributes.
        if issubclass(thing, Estimator) or docstring["Parameters"]:
            check_signature(thing, docstring)


@pytest.mark.parametrize(("function", "is_method"), members().values(), ids=list(members()))
def test_a_public_member_is_documented(function, is_method):
    docstring = NumpyDocString(inspect.getdoc(function) or "")
    assert any(docstring["Summary"])
    if is_method:
        check_signature(function, docstring)


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.rst").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^   ([\w.]+)$", page, re.MULTILINE)) == sorted(PUBLIC)
