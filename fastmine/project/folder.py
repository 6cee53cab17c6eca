"""A project's files. Each is written whole or not at all, and counts once results.json says so."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from fastmine.errors import DataError
from fastmine.output import whole_or_nothing

FORMAT = 1
RESULTS, REPORT, MAP, FOLDS = "results.json", "report.html", "map.png", "folds.npz"


class Folder:
    def __init__(self, path: Any) -> None:
        self.path = Path(path).expanduser()

    def read_results(self) -> dict[str, Any] | None:
        """None if there is no project here."""
        try:
            results = json.loads((self.path / RESULTS).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if not isinstance(results, dict) or not isinstance(results.get("fastmine_project"), int):
            return None
        if results["fastmine_project"] > FORMAT:
            raise DataError(f"{self.path} is a project of a newer fastmine: upgrade to open it")
        return results

    def claim(self, names: list[str], source: Any, force: bool) -> None:
        """Make sure that a new project would replace nothing, unless forced."""
        if self.path.exists() and not self.path.is_dir():
            raise DataError(f"{self.path} is a file: choose a folder with --out")
        old = self.read_results()
        files = [RESULTS, REPORT, MAP, FOLDS, *map(model_file, names), *map(votes_file, names)]
        files += [model_file(name) for name in (old["models"] if old else ())]
        taken = [self.path / name for name in dict.fromkeys(files) if (self.path / name).exists()]
        if source and (inputs := [each for each in taken if each.samefile(source)]):
            raise DataError(f"{inputs[0]} is the input: choose another folder with --out")
        if taken and not force:
            cause = "holds a project of other data or settings" if old else f"has a {taken[0].name}"
            raise DataError(
                f"{self.path} {cause}: choose another folder with --out, or give --force"
            )
        for each in taken:
            each.unlink()

    def write(self, name: str, content: bytes) -> None:
        with whole_or_nothing(self.path / name) as draft:
            draft.write_bytes(content)

    def write_results(self, results: dict[str, Any]) -> None:
        self.write(RESULTS, json.dumps(results, indent=1, allow_nan=False).encode())

    def write_arrays(self, name: str, **arrays: Any) -> None:
        with whole_or_nothing(self.path / name) as draft:
            np.savez(draft, **arrays)

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.path / name) as arrays:
            return dict(arrays)


def model_file(name: str) -> str:
    return f"models/{_stem(name)}.fastmine"


def votes_file(name: str) -> str:
    """A member's answers for the test rows, kept until the committee is evaluated."""
    return f"models/{_stem(name)}.votes.npz"


def _stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name.lower())[:60]
