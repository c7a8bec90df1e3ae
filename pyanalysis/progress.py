"""Progress of long steps, on stderr when that is a terminal. Nothing of it stays on the screen."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pyanalysis.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_Item = TypeVar("_Item")
_displays: list[Progress] = []


@dataclass
class ProgressLine:
    """One line of progress. Off a terminal it does nothing."""

    update: Callable[..., None] = lambda **_: None

    def advance(self) -> None:
        self.update(advance=1)

    def describe(self, description: str) -> None:
        self.update(description=printable(description))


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
def step(description: str, total: int | None = None) -> Iterator[ProgressLine]:
    """Show `description` while the block runs, with a bar that fills at `total`. Steps may nest."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield ProgressLine()
        return
    with ExitStack() as stack:
        # A terminal has room for one live display, so a step inside a step shares the outer one's.
        if not _displays:
            _displays.append(stack.enter_context(_new_display()))
            stack.callback(_displays.clear)
        task = _displays[0].add_task(printable(description), total=total)
        stack.callback(_displays[0].remove_task, task)
        yield ProgressLine(partial(_displays[0].update, task))


def track(items: Sequence[_Item], description: str) -> Iterator[_Item]:
    """Each of `items`, as one step."""
    with step(description, len(items)) as current:
        for item in items:
            yield item
            current.advance()
