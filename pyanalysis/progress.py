"""Progress of long steps, on stderr when that is a terminal. Nothing of it stays on the screen."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from pyanalysis.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_Item = TypeVar("_Item")
_displays: list[Progress] = []


class ProgressLine:
    """One line of progress. Off a terminal it does nothing."""

    def __init__(self, shown: tuple[Progress, TaskID] | None = None) -> None:
        self._shown = shown

    def advance(self, amount: int = 1) -> None:
        if self._shown:
            display, task = self._shown
            display.advance(task, amount)

    def describe(self, description: str) -> None:
        if self._shown:
            display, task = self._shown
            display.update(task, description=printable(description))


def _new_display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        # Redrawing competes with a CPU device for cores while kernels are timed.
        refresh_per_second=4,
    )


@contextmanager
def _display() -> Iterator[Progress]:
    """A terminal has room for one live display, so a step inside a step shares the outer one's."""
    if _displays:
        yield _displays[0]
        return
    with _new_display() as display:
        _displays.append(display)
        try:
            yield display
        finally:
            _displays.clear()


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[ProgressLine]:
    """Show `description` while the block runs, with a bar that fills at `total`. Steps may nest."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield ProgressLine()
        return
    with _display() as display:
        task = display.add_task(printable(description), total=total)
        try:
            yield ProgressLine((display, task))
        finally:
            display.remove_task(task)


def track(items: Sequence[_Item], description: str) -> Iterator[_Item]:
    """Each of `items`, as one step."""
    with step(description, len(items)) as current:
        for item in items:
            yield item
            current.advance()
