"""The worker's main loop."""

import ctypes
import gc
import importlib
import os
import resource
import signal
import sys

import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.errors import ClprofError
from pyanalysis.worker import heartbeat
from pyanalysis.worker.client import Returned
from pyanalysis.worker.errors import ReplayFailed, describe

_PR_SET_PDEATHSIG = 1


def _outcome(job: str, arguments: tuple[object, ...]) -> Returned | Exception:
    module, _, function = job.rpartition(".")
    try:
        return Returned(getattr(importlib.import_module(f"pyanalysis.{module}"), function)(*arguments))
    except (ClprofError, OSError) as error:
        return error
    except (cl.Error, MemoryError) as error:
        return ReplayFailed(describe(error))


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    descriptor = int(sys.argv[1])
    # A driver's child that kept this open would hide our death from the watcher.
    os.set_inheritable(descriptor, False)
    connection = heartbeat.connect(descriptor)
    # Imports leave no garbage, and looking for some takes a tenth of their time.
    gc.disable()
    for module in sys.argv[2:]:
        importlib.import_module(f"pyanalysis.{module}")
    gc.freeze()
    gc.enable()
    devices.available()
    while True:
        try:
            job, arguments = connection.recv()
        except EOFError:
            os._exit(0)
        connection.send(_outcome(job, arguments))


if __name__ == "__main__":
    main()
