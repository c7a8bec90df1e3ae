"""The worker answers, whatever becomes of a job."""

import time

import pytest

from pyanalysis.worker import heartbeat
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed


class NeverReleased:
    def __del__(self):
        time.sleep(3600)


def run_out_of_memory():
    heartbeat.stage("the build", 10)
    program = NeverReleased()
    raise MemoryError(f"no room for a {type(program).__name__}")


def test_a_job_that_runs_out_of_memory_says_so_though_its_objects_cannot_be_released():
    with Worker(dict) as worker, pytest.raises(ReplayFailed, match="no room for a NeverReleased"):
        worker.call(run_out_of_memory)
