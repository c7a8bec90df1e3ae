"""The worker's main loop."""

import ctypes
import os
import resource
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection

import pyopencl as cl

from pyanalysis.errors import ClprofError
from pyanalysis.startup import hide_pandas, importing
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, describe

_PR_SET_PDEATHSIG = 1
_THREAD_STACK_BYTES = 512 << 10
"""By default each of Python's threads takes `ulimit -s` of whatever memory the worker is allowed."""
_failures: list[Exception] = []
"""These keep their objects alive: PoCL hangs in releasing a program whose build ran out of memory."""


def _result(
    job: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> object:
    """What the job returns, or the exception for its caller to raise."""
    try:
        return job(*arguments, **keywords)
    except (ClprofError, OSError) as error:
        return error
    except (cl.Error, MemoryError) as error:
        _failures.append(error)
        return ReplayFailed(describe(error))
    except Exception:
        # This is a bug in clprof, not the kernel's failure. A traceback cannot be pickled.
        return RuntimeError(f"in the replay process:\n{traceback.format_exc().rstrip()}")


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.stack_size(_THREAD_STACK_BYTES)
    hide_pandas()
    connection = Connection(int(sys.argv[1]))
    # A driver's child that kept this open would hide our death from the watcher.
    os.set_inheritable(connection.fileno(), False)
    heartbeat.watchers.append(connection)
    try:
        # Whatever fails to load fails again, and is reported, in the first job that needs it.
        with importing():
            _result(*connection.recv())
        while True:
            connection.send(_result(*connection.recv()))
    except EOFError:
        os._exit(0)


if __name__ == "__main__":
    main()
