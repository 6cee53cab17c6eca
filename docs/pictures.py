"""Draw the pictures of the illustrated pages by running their code. The report's needs Chromium."""

import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parent
CODE_OR_PICTURE = re.compile(r"```python\n(.*?)```|!\[[^\]]*\]\(([^)]+)\)", re.DOTALL)
PAGES = ("rare-class.md", "regression.md", "walkthrough.md", "choosing.md")
REPORT = "report.png"


def photograph(page: Path, picture: str) -> None:
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    command += ["--user-data-dir=browser", "--hide-scrollbars", "--window-size=1050,1256"]
    command += [f"--screenshot={picture}", page.resolve().as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def illustrate(name: str) -> None:
    page, names = (DOCS / name).read_text(encoding="utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for data in ("examples", "benchmarks"):
            Path(data).symlink_to(DOCS.parent / data)
        for code, picture in CODE_OR_PICTURE.findall(page):
            if code:
                exec(code, names)
                continue
            if picture == REPORT:
                photograph(Path("study/report.html"), picture)
            else:
                pyplot.savefig(picture, dpi=90)
            with Image.open(picture) as image:  # a palette makes it a third of the size
                small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / picture, optimize=True)


if __name__ == "__main__":
    pyplot.switch_backend("agg")
    for name in sys.argv[1:] or PAGES:
        illustrate(name)
