"""Progress of long steps, on stderr when that is a terminal. Nothing of it stays on the screen."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pyanalysis.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.progress import Progress

_RESERVED_ROWS = 4
_Item = TypeVar("_Item")
_displays: list[Progress] = []
_results: list[str] = []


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
    from rich.text import Text

    console = Console(stderr=True)

    class Display(progress.Progress):
        def get_renderables(self) -> Iterable[RenderableType]:
            # Lines that have scrolled off the screen could not be erased.
            for line in _results[-max(console.height - _RESERVED_ROWS, 1) :]:
                yield Text(line, no_wrap=True, overflow="ellipsis")
            yield from super().get_renderables()

    return Display(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=20),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        # Redrawing competes with a CPU device for cores while kernels are timed.
        refresh_per_second=4,
    )


def is_shown() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def show_result(lines: str) -> None:
    """Keep these above the bars of this step and of every later one."""
    _results.extend(map(printable, lines.splitlines()))


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[ProgressLine]:
    """Show `description` while the block runs, with a bar that fills at `total`. Steps may nest."""
    if not is_shown():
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
