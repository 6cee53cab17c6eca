"""Progress bars on standard error, for work that turns out to be long."""

import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 0.5  # seconds of work before a bar appears


def track(items: Iterable[T], title: str, show: bool, total: int | None = None) -> Iterator[T]:
    """The items, with a bar that vanishes when they run out."""
    if not show:
        for item in items:  # `yield from` would not look for Ctrl-C between them
            yield item
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task(title, total=len(items) if isinstance(items, Sized) else total)
    start = time.monotonic()
    try:
        for item in items:
            yield item
            bar.advance(task)
            if time.monotonic() - start > _PATIENCE and bar.console.is_terminal:
                bar.start()
    finally:
        if bar.live.is_started:
            bar.stop()
