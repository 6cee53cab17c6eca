"""A project's files. Each is written whole or not at all, and counts once results.json says so."""

import json
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fastmine.errors import DataError
from fastmine.output import whole_or_nothing

FORMAT = 2
RESULTS, REPORT, MAP, FOLDS = "results.json", "report.html", "map.png", "folds.npz"
# A project that is to replace files is built in the first folder, and renamed to the second.
_UNFINISHED, _FINISHED = ".fastmine-unfinished", ".fastmine-finished"
_LOCK = ".fastmine-lock"
_LOCK_TIMEOUT = 10  # seconds for which a second writer waits


class Folder:
    def __init__(self, path: Any) -> None:
        self.path = Path(path).expanduser()
        self._writer: int | None = None  # the thread that holds the lock through this object
        if (self.path / _FINISHED).is_dir():  # a replacement is under way, or was cut short
            with self.locked():
                pass

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system releases the lock if the process is killed."""
        from filelock import FileLock, Timeout

        if self._writer == threading.get_ident():
            yield
            return
        if self.path.exists() and not self.path.is_dir():
            raise DataError(f"{self.path} is a file: choose a folder with --out")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, timeout=_LOCK_TIMEOUT)
        try:
            lock.acquire()
        except Timeout:
            raise DataError(
                f"{self.path} is locked by another study that is writing to it: wait for that "
                "to end, or choose another folder with --out"
            ) from None
        try:
            self._writer = threading.get_ident()
            self._move_in()
            yield
        finally:
            self._writer = None
            # Removing the file is safe only before the release: a waiter that then locks the
            # removed file notices, and tries again.
            with suppress(OSError):
                (self.path / _LOCK).unlink()
            lock.release()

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

    def claim(self, names: Iterable[str], source: Any, force: bool) -> "Folder":
        """Where a new project of these models is made: here, unless it has to replace files."""
        old = self.read_results()
        taken = self._existing([*names, *(old["models"] if old else ())])
        if source and (inputs := [each for each in taken if each.samefile(source)]):
            raise DataError(f"{inputs[0]} is the input: choose another folder with --out")
        if taken and not force:
            cause = "holds a project of other data or settings" if old else f"has a {taken[0].name}"
            raise DataError(
                f"{self.path} {cause}: choose another folder with --out, or give --force"
            )
        return Folder(self.path / _UNFINISHED) if taken else self

    def clear(self) -> None:
        """Remove the files of the project that is here, and no others."""
        if old := self.read_results():
            for path in reversed(self._existing(old["models"])):
                path.unlink()

    def adopt(self, draft: "Folder") -> None:
        """Put a finished project from `claim` in the place of the earlier one."""
        # With this one step the new project counts: whoever opens the folder next does the rest.
        draft.path.rename(self.path / _FINISHED)
        self._move_in()

    def write(self, name: str, content: bytes) -> None:
        with whole_or_nothing(self.path / name) as draft:
            draft.write_bytes(content)

    def write_results(self, results: dict[str, Any]) -> None:
        # With an indent, json would leave its C encoder and be ten times as slow.
        self.write(RESULTS, json.dumps(results, allow_nan=False).encode())

    def write_arrays(self, name: str, **arrays: Any) -> None:
        with whole_or_nothing(self.path / name) as draft:
            np.savez(draft, **arrays)

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.path / name) as arrays:
            return dict(arrays)

    def _existing(self, models: Iterable[str]) -> list[Path]:
        """Those files of a project of these models that are here, with results.json first."""
        own = [file(name) for name in dict.fromkeys(models) for file in (model_file, votes_file)]
        paths = (self.path / name for name in (RESULTS, REPORT, MAP, FOLDS, *own))
        return [path for path in paths if path.exists()]

    def _move_in(self) -> None:
        """Safe to repeat from any point, since results.json moves last."""
        if not (self.path / _FINISHED).is_dir():
            return
        source = Folder(self.path / _FINISHED)
        if new := source.read_results():
            saved = {own.get("file") for own in new["models"].values()}
            old = self.read_results() or {"models": {}}
            for name in old["models"]:
                if model_file(name) not in saved:
                    (self.path / model_file(name)).unlink(missing_ok=True)
                    (self.path / votes_file(name)).unlink(missing_ok=True)
            for path in reversed(source._existing(new["models"])):
                target = self.path / path.relative_to(source.path)
                target.parent.mkdir(exist_ok=True)
                path.replace(target)
        shutil.rmtree(source.path)


def model_file(name: str) -> str:
    return f"models/{_stem(name)}.fastmine"


def votes_file(name: str) -> str:
    """A member's answers for the test rows, kept until the committee is evaluated."""
    return f"models/{_stem(name)}.votes.npz"


def _stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name.lower())[:60]
