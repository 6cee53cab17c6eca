"""Tables in the terminal and in the docs."""

import platform
from importlib.metadata import version
from pathlib import Path

import joblib
from rich.console import Console
from rich.table import Table

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def show(job, tables):
    console = Console(markup=False)
    console.width = max(console.width, 120)
    console.print(f"\n{job}", style="bold")
    for table in tables:
        titles, *rows = _grid(table)
        view = Table(*titles, show_lines=any("\n" in cell for row in rows for cell in row))
        for row in rows:
            view.add_row(*row)
        console.print(view)


def provenance(cpu, contenders):
    distributions = {"numpy", "scikit-learn"} | {each.distribution for each in contenders} - {None}
    versions = ", ".join(f"{name} {version(name)}" for name in sorted(distributions))
    return (
        f"Measured on {joblib.cpu_count()} cores of {cpu}, {platform.system()}, "
        f"with Python {platform.python_version()}, {versions}."
    )


def write(job, tables, footer):
    """Replace the text between the job's markers. A new job gets a section at the page's end."""
    start, end = f"<!-- {job} -->", f"<!-- /{job} -->"
    text = PAGE.read_text(encoding="utf-8")
    if start not in text:
        text += f"\n## {job}\n\n{start}\n{end}\n"
    before, after = text[: text.index(start)], text[text.index(end) :]
    block = "\n\n".join([start, *map(_markdown, tables), footer])
    PAGE.write_text(f"{before}{block}\n\n{after}", encoding="utf-8")


def _grid(table):
    titles = list(dict.fromkeys(title for row in table for title in row))
    return [titles, *([row.get(title, "-") for title in titles] for row in table)]


def _markdown(table):
    titles, *rows = _grid(table)
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join("| " + " | ".join(line).replace("\n", "<br>") + " |" for line in lines)
