"""Writing generated text between the markers `<!-- name -->` and `<!-- /name -->` in the docs."""

import re
from pathlib import Path

from benchmarks.figures import chart, results, summary, tables

ROOT = Path(__file__).parents[2]
_MARKED = re.compile(r"<!-- (\w+) -->\n.*?<!-- /\1 -->", re.DOTALL)


def render():
    """The text that each page should have, by its path."""
    blocks = {job: tables.render(job, results.load(job)) for job in results.jobs()}
    blocks |= summary.blocks()
    paths = [ROOT / "README.md", ROOT / "docs/performance.md", *ROOT.glob("docs/benchmarks/*.md")]
    texts = {path: path.read_text(encoding="utf-8") for path in paths}
    marked = {name for text in texts.values() for name in _MARKED.findall(text)}
    if unplaced := sorted(blocks.keys() - marked):
        raise LookupError(f"No page in docs/benchmarks has markers for {', '.join(unplaced)}.")

    def filled(match):
        name = match[1]
        return f"<!-- {name} -->\n\n{blocks.get(name, 'Not measured yet.')}\n\n<!-- /{name} -->"

    return {path: _MARKED.sub(filled, text) for path, text in texts.items()}


def write():
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
    chart.draw(summary.headlines()).savefig(ROOT / "docs/performance.png", dpi=100)
