"""Picks the build of the vectorised kernels that suits the processor."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastmine._core.common.cpu import LEVELS

_PACKAGES = {"adam": "fsm.", "climber": "beam.", "density": "fsm.", "pairwise": "mds."}
_PACKAGES |= {"booster": "boosting.", "predictor": "boosting.", "builder": "forest."}
_PACKAGES |= {"shapley": "tree."}

level = os.environ.get("FASTMINE_SIMD") or LEVELS[-1]
if level not in LEVELS:
    raise ImportError(f"FASTMINE_SIMD is {level!r}, but this processor has {', '.join(LEVELS)}")

if TYPE_CHECKING:
    from fastmine._core import kalman as kalman
    from fastmine._core import knn as knn
    from fastmine._core import stress as stress
    from fastmine._core.beam import climber as climber
    from fastmine._core.boosting import booster as booster
    from fastmine._core.boosting import predictor as predictor
    from fastmine._core.forest import builder as builder
    from fastmine._core.fsm import adam as adam
    from fastmine._core.fsm import density as density
    from fastmine._core.mds import pairwise as pairwise
    from fastmine._core.tree import shapley as shapley
else:

    def __getattr__(name: str) -> Any:
        """`dispatch.knn` is the module knn at the present level."""
        if name.startswith("_"):
            raise AttributeError(name)
        return _load(name, level)


@cache
def _load(name: str, level: str) -> Any:
    return import_module(f"fastmine._core.{_PACKAGES.get(name, '')}{name}_{level}")
