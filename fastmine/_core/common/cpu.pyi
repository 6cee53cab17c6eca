OPENMP: bool
LEVELS: tuple[str, ...]

def max_threads() -> int: ...
