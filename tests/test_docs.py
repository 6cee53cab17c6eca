import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    text, names = page.read_text(encoding="utf-8"), {}
    for code, output in EXAMPLE.findall(text):
        exec(code, names)
        assert capsys.readouterr().out.startswith(output)
    for link in re.findall(r"\]\(([^):#]+)[#)]", text):
        assert (page.parent / link).exists(), link
