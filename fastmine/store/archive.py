"""The container: a zip of one JSON document and the bytes of its arrays."""

import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

import fastmine
from fastmine.errors import DataError
from fastmine.limits import require_memory
from fastmine.output import whole_or_nothing

FORMAT = "fastmine model"
VERSION = 2
DOCUMENT = "model.json"
MAX_DOCUMENT_BYTES = 250_000_000

_CHUNK_BYTES = 2**20
_SAMPLE_BYTES = 2**14
_MAX_INFLATION = 1032  # deflate's greatest possible compression ratio
# Bytes of memory that loading may need, for each byte of JSON and of an array.
_JSON_GROWTH = 50
_ARRAY_GROWTH = 3
_BROKEN = (BadZipFile, zlib.error, EOFError, OSError, ValueError, OverflowError, RuntimeError)


def write(path: Path, model: Any, arrays: list[np.ndarray]) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": fastmine.__version__,
        "model": model,
    }
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    _check_document_size(path, len(text))
    members = {DOCUMENT: memoryview(text.encode())}
    members |= {
        f"arrays/{i}": each.reshape(-1).view(np.uint8).data for i, each in enumerate(arrays)
    }
    with whole_or_nothing(path) as draft, ZipFile(draft, "w") as archive:
        for name, data in members.items():
            # A ZipInfo has a fixed date, so the same model gives the same file.
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED if _shrinks(data) else ZIP_STORED, 1)


def _shrinks(data: memoryview) -> bool:
    """Whether deflating halves a sample. Floats hardly shrink, and deflating them is slow."""
    sample = data[max(len(data) - _SAMPLE_BYTES, 0) // 2 :][:_SAMPLE_BYTES]
    return len(sample) > 256 and len(zlib.compress(sample, 1)) < len(sample) / 2


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The document, and the bytes of the arrays by the names of their members."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise DataError(f"{path} cannot be opened: {error.strerror}") from error
    with file:
        start = file.read(30 + len(DOCUMENT))  # a zip's first header, up to the member's name
        try:
            with ZipFile(file) as archive:
                return _read_members(archive, path)
        except DataError:
            raise
        except _BROKEN:
            if start.endswith(DOCUMENT.encode()):
                raise DataError(f"{path} is damaged: it was cut off or altered") from None
            raise _no_model(path) from None


def _read_members(archive: ZipFile, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    members = {info.filename: info for info in archive.infolist()}
    if DOCUMENT not in members:
        raise _no_model(path)
    first = members.pop(DOCUMENT)
    _check_sizes(path, first, list(members.values()))
    document = json.loads(_bytes_of(archive, first).tobytes())
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _no_model(path)
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise BadZipFile
    if version > VERSION:
        raise DataError(
            f"{path} has the newer format {version}, and this fastmine reads up to {VERSION}: "
            "upgrade fastmine"
        )
    return document, {name: _bytes_of(archive, info) for name, info in members.items()}


def _check_sizes(path: Path, document: ZipInfo, arrays: list[ZipInfo]) -> None:
    """Refuse sizes that are impossible or too large, before anything is unpacked."""
    members = [document, *arrays]
    if sum(info.compress_size for info in members) > path.stat().st_size:
        raise BadZipFile
    for info in members:
        inflation = {ZIP_STORED: 1, ZIP_DEFLATED: _MAX_INFLATION}.get(info.compress_type)
        if inflation is None or info.file_size > inflation * info.compress_size:
            raise BadZipFile
    _check_document_size(path, document.file_size)
    needed = _JSON_GROWTH * document.file_size
    needed += _ARRAY_GROWTH * sum(info.file_size for info in arrays)
    require_memory(needed, f"loading {path}")


def _check_document_size(path: Path, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise DataError(
            f"{path} takes {size:,} bytes for names, levels and rules, "
            f"and the limit is {MAX_DOCUMENT_BYTES:,}"
        )


def _bytes_of(archive: ZipFile, info: ZipInfo) -> np.ndarray:
    """Read a member in chunks, so that one with a false size cannot inflate beyond it."""
    data, filled = np.empty(info.file_size, np.uint8), 0
    with archive.open(info) as member:
        while chunk := member.read(_CHUNK_BYTES):
            data[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
            filled += len(chunk)
    if filled != len(data):
        raise EOFError
    return data


def _no_model(path: Path) -> DataError:
    return DataError(f"{path} is not a model that fastmine saved")
