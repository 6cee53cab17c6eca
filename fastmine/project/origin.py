"""The table that a project comes from: reading it, recording it, and knowing it again."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastmine.data.description import describe
from fastmine.data.files.reading import read_table
from fastmine.data.schema import Kind, listed
from fastmine.errors import DataError
from fastmine.project.folder import FORMAT
from fastmine.project.plain import plain
from fastmine.project.plan import Settings
from fastmine.project.problem import Problem, pose


def as_frame(data: Any, reading: Mapping[str, Any]) -> Any:
    if isinstance(data, str | os.PathLike):
        return read_table(data, **reading)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise TypeError(f"a project needs a file's path or a data frame; got {type(data).__name__}")
    return frame.rename(columns=str)


def first_results(
    data: Any, reading: Mapping[str, Any], frame: Any, problem: Problem, settings: Settings
) -> dict[str, Any]:
    """What results.json says before any model is tried."""
    path = Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else None
    sha256 = None
    if path and path.is_file():
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    schema = problem.table.schema
    used = {n for n, kind in zip(schema.names, schema.kinds, strict=True) if kind != Kind.IGNORED}
    used |= {problem.target, getattr(problem.groups, "name", problem.target)}
    unused = [name for name in frame.columns if name not in used]
    notes = [f"Set aside as row counters, identifiers or empty: {listed(unused, 20)}."]
    versions = {name: version(name) for name in ("fastmine", "numpy", "scikit-learn")}
    return plain(
        {
            "fastmine_project": FORMAT,
            "versions": {"python": platform.python_version(), **versions},
            "data": {
                "name": path and path.name,
                "path": path,
                "sha256": sha256,
                "checksum": problem.checksum,
                "reading": dict(reading),
                "layout": frame.attrs.get("layout", {}),
            },
            "target": problem.target,
            "task": problem.task,
            "settings": asdict(settings),
            "description": describe(problem.table, problem.y, task=problem.task).to_dict(),
            "notes": notes if unused else [],
            "models": {},
        }
    )


def identity(results: dict[str, Any]) -> Any:
    """Equal for two projects of which one can go on with the other's work."""
    settings = results["settings"] | {"target": results["target"], "task": results["task"]}
    return results["data"]["checksum"], settings


def pose_again(results: dict[str, Any], data: Any) -> Problem:
    """The problem of a project that was opened, from `data` or else from the recorded file."""
    known, settings = results["data"], results["settings"]
    if data is None and not (known["path"] and Path(known["path"]).exists()):
        raise DataError("the project's table is not at hand: open it as Project(folder, data)")
    frame = as_frame(known["path"] if data is None else data, known["reading"])
    problem = pose(frame, results["target"], results["task"], settings["group"], settings["keep"])
    if problem.checksum != known["checksum"]:
        raise DataError("the table has changed since the project was made, so its folds do not fit")
    return problem
