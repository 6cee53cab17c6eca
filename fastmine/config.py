"""Reports the versions and the processor features that this installation uses."""

import platform
from importlib.metadata import version

from fastmine._core import dispatch
from fastmine._core.common import cpu
from fastmine._core.threads import usable_threads


def show_config() -> None:
    """Print the versions, the level of vector instructions and the number of threads in use.

    Examples
    --------
    >>> import fastmine as fm
    >>> fm.show_config()
    fastmine  ...
    Python    3...
    SIMD      ... (available: ...)
    Threads   ...
    """
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn"))
    print(f"fastmine  {version('fastmine')}")
    print(f"Python    {platform.python_version()}, {packages}")
    print(f"SIMD      {dispatch.level} (available: {', '.join(cpu.LEVELS)})")
    print(f"Threads   {usable_threads()} ({'OpenMP' if cpu.OPENMP else 'built without OpenMP'})")
