"""What the worker is asked to replay."""

from dataclasses import dataclass
from pathlib import Path

from pyanalysis.trace import checkpoints
from pyanalysis.trace.process import Process


@dataclass(frozen=True)
class Settings:
    device: str | None = None
    """As `--device` takes it; None for the application's own."""
    time_limit_s: float | None = None
    """For one run of a kernel; None to go by the application's time."""
    instrument: bool = True
    counters: str | None = None
    """As `--counters` takes it; None for `basic` wherever the device has counters."""


@dataclass(frozen=True)
class Request:
    process: Path
    checkpoint_id: int
    application_ns: int | None
    settings: Settings

    def load(self) -> checkpoints.Checkpoint:
        return checkpoints.checkpoint(Process(self.process), self.checkpoint_id)
