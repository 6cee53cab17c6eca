from mmap import mmap

import numpy as np

NUMBER: int
HOLE: int
POINT: int
COMMA: int
EXPONENT: int
FRACTION: int
CODE: int
OTHER: int
LONGEST_CELL: int

def split(
    block: bytes | memoryview,
    separator: int,
    number_slots: np.ndarray,
    text_slots: np.ndarray,
    holes: np.ndarray,
    trim: bool,
    numbers: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
) -> int: ...
def gather(
    block: bytes | memoryview, spans: np.ndarray, n_rows: int, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...
def to_integers(values: np.ndarray) -> np.ndarray: ...
def count_lines(text: bytes | memoryview) -> int: ...
def has_open_quote(text: bytes | memoryview) -> bool: ...
def ascii_length(text: bytes | memoryview | mmap) -> int: ...
