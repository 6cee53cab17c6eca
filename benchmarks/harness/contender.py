"""The libraries and settings that a job measures."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Contender:
    """A named way to do a job. The job decides what `make` takes and returns."""

    name: str
    make: Callable | None = None
    distribution: str | None = "fastmine"  # None for a peer that is no Python package
    tags: tuple[str, ...] = ()  # for a job to tell which cases it can take

    @property
    def is_peer(self):
        return self.distribution != "fastmine"


def grid(cases, contenders, applies=lambda case, contender: True):
    """Parametrize a job by `case` and `contender`, with each case's contenders in a row."""
    return pytest.mark.parametrize(
        ("case", "contender"),
        [
            pytest.param(
                case,
                contender,
                id=f"{case}-{contender.name}",
                marks=[pytest.mark.peer] if contender.is_peer else [],
            )
            for case in cases
            for contender in contenders
            if applies(case, contender)
        ],
    )
