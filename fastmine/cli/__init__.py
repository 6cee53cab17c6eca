"""The command line. Commands import the library when they run, so that --help is quick."""

import atexit
import gc
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from fastmine.cli import describe, explain, map, mine, predict, train
from fastmine.data.wording import printable

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    *(mine.mine, describe.describe, train.train, train.evaluate, map.map),
    *(predict.predict, explain.explain, explain.rules),
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(context: typer.Context) -> None:
    """Mine a labelled table: rules that a person can read, with an honest accuracy."""
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: list[str] | None = None) -> int:
    """Run a command. A warning becomes a note, and an error one line and a status."""
    if arguments is None:
        # The process is ours. Searching the libraries' objects for cycles, as they are imported
        # and again at exit, took a quarter of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    noted = set()

    def note(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in noted:
            noted.add(str(message))
            print(f"note: {printable(str(message))}", file=sys.stderr)

    try:
        with _tidy_termination(), warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = note
            return app(arguments, prog_name="fastmine", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except (ValueError, OSError) as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("the job does not fit in memory", 1)
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's errors of usage have no public base
            raise
        return _fail(error.format_message(), 2)


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Take a job scheduler's SIGTERM as Ctrl-C, so that no draft of many gigabytes stays behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _fail(message: str, status: int) -> int:
    print(f"error: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return status
