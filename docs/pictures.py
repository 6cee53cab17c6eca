"""Draw the pictures of walkthrough.md by running its code. The report's needs Chromium."""

import re
import shutil
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).resolve().parent
CODE_OR_PICTURE = re.compile(r"```python\n(.*?)```|!\[[^\]]*\]\(([^)]+)\)", re.DOTALL)
REPORT = "report.png"


def photograph(page: Path, picture: str) -> None:
    command = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    command += ["--user-data-dir=browser", "--hide-scrollbars", "--window-size=1050,1256"]
    command += [f"--screenshot={picture}", page.resolve().as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    pyplot.switch_backend("agg")
    page, names = (DOCS / "walkthrough.md").read_text(encoding="utf-8"), {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(DOCS.parent / "examples", "examples")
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
    main()
