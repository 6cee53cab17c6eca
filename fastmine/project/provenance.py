"""The table that a project comes from: reading it, recording it, and knowing it again."""

import hashlib
import os
import platform
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastmine.data.columns import match
from fastmine.data.description import describe
from fastmine.data.files.reading import read_table
from fastmine.data.schema import Kind
from fastmine.data.wording import listed
from fastmine.errors import DataError, DataWarning
from fastmine.project.folder import FORMAT
from fastmine.project.jsonable import as_jsonable
from fastmine.project.plan import Settings, as_tuple
from fastmine.project.problem import Problem, pose


def as_frame(data: Any, reading: Mapping[str, Any]) -> Any:
    if isinstance(data, str | os.PathLike):
        return read_table(data, **reading)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise TypeError(f"a project needs a file's path or a data frame; got {type(data).__name__}")
    names = list(map(str, frame.columns))
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise DataError(f"the table has more than one column {listed(repeated)}")
    return frame.set_axis(names, axis=1)


def pose_with(
    settings: Settings, frame: Any, reading: Mapping[str, Any], **options: Any
) -> Problem:
    """The problem that some settings pose. `options` go to `pose` too."""
    return pose(
        frame,
        settings.target,
        settings.task,
        settings.group,
        settings.keep,
        time=settings.time,
        weight=settings.weight,
        missing=settings.missing,
        symbolic=as_tuple(reading.get("symbolic")),
        **options,
    )


def first_results(
    data: Any, reading: Mapping[str, Any], frame: Any, problem: Problem, settings: Settings
) -> dict[str, Any]:
    """What results.json says before any model is tried."""
    path = Path(data).expanduser().resolve() if isinstance(data, str | os.PathLike) else None
    schema = problem.columns.schema
    used: set[str | None] = {
        n for n, kind in zip(schema.names, schema.kinds, strict=True) if kind != Kind.IGNORED
    }
    used |= {problem.target, problem.group, problem.weight}
    unused = [name for name in frame.columns if name not in used]
    notes = [f"Set aside as row counters, identifiers or empty: {listed(unused, 20)}."]
    versions = {name: version(name) for name in ("fastmine", "numpy", "scikit-learn")}
    return as_jsonable(
        {
            "fastmine_project": FORMAT,
            "versions": {"python": platform.python_version(), **versions},
            "data": {
                "name": path and path.name,
                "path": path,
                "sha256": _sha256(path),
                "checksum": problem.checksum,
                "reading": dict(reading),
                "layout": frame.attrs.get("layout", {}),
            },
            "target": problem.target,
            "task": problem.task,
            "time": problem.time,
            "raw_time": bool(problem.data.time and problem.data.time.is_learnt),
            "settings": asdict(settings),
            "description": describe(problem.columns, problem.y, task=problem.task).to_dict(),
            "notes": [*notes * bool(unused), *problem.notes],
            "models": {},
        }
    )


def identity(results: dict[str, Any]) -> Any:
    """Equal for two projects of which one can go on with the other's work."""
    settings = as_jsonable(asdict(Settings(**results["settings"])))
    settings |= {key: results.get(key) for key in ("target", "task", "time")}
    return results["data"]["checksum"], settings, results.get("raw_time", False)


def pose_again(results: dict[str, Any], data: Any, sample_weight: Any) -> Problem:
    """The problem of a project that was opened, from `data` or else from the recorded file."""
    known = results["data"]
    if data is None and not (known["path"] and Path(known["path"]).exists()):
        raise DataError("the project's table is not at hand: open it as Project(folder, data)")
    source = known["path"] if data is None else data
    frame = as_frame(source, known["reading"])
    # Forward folds without a column of times went by the frame's index, which is found again.
    time = results.get("time") or (None if results["plan"].get("forward") else False)
    settings = replace(Settings(**results["settings"]), target=results["target"], time=time)
    # The first format took labels, levels and columns as they came, and its models expect that.
    as_typed = results["fastmine_project"] > 1
    if not as_typed:
        columns = {own["name"]: own["type"] for own in results["description"]["columns"]}
        wanted = match([*columns, settings.target, settings.group], frame.columns)
        frame = frame.iloc[:, sorted({j for j in wanted if j is not None})]
        used = (name for name in frame.columns if columns.get(name, "ignored") != "ignored")
        settings = replace(settings, task=results["task"], keep=tuple(used))
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # the notes have them
        options = {"as_typed": as_typed, "finds_group": not isinstance(settings.folds, str)}
        options["raw_time"] = results.get("raw_time", False)
        problem = pose_with(
            settings, frame, known["reading"], sample_weight=sample_weight, **options
        )
    # A later version may read the same file better, and so find other values in it.
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if problem.checksum != known["checksum"] and not (
        known["sha256"] and known["sha256"] == _sha256(path) and problem.task == results["task"]
    ):
        raise DataError("the table has changed since the project was made, so its folds do not fit")
    return problem


def _sha256(path: Path | None) -> str | None:
    if not path or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
