"""A job that stays on every worker of a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import WorkerPlugin, get_worker


class _Resident(WorkerPlugin):
    def __init__(self, job: Callable[[Any], Any]) -> None:
        self.job = job


@contextmanager
def resident(job: Callable[[Any], Any], client: Any) -> Iterator[Callable[[Any], Any]]:
    """A small stand-in for the job, to send with each task.

    The scheduler hands a plugin to each worker once, also to one that joins later. Scattered data
    would not do: Dask drops its idle copies, and loses the last with the worker that has it.
    """
    name = f"fastmine-{uuid.uuid4().hex}"
    client.register_plugin(_Resident(job), name)
    try:
        yield partial(_call, name)
    finally:
        client.unregister_worker_plugin(name)


def _call(name: str, task: Any) -> Any:
    plugin: Any = get_worker().plugins[name]
    return plugin.job(task)
