"""The program on which recording and replay are tried.

With no argument it prints the devices as JSON. With `PLATFORM:DEVICE` it runs one small kernel there.
"""

import json
import sys

import numpy as np
import pyopencl as cl

from pyanalysis import pocl
from pyanalysis.device import devices
from pyanalysis.errors import ClprofError
from pyanalysis.sections.counters import collect
from pyanalysis.text import count

_SOURCE = "__kernel void trial(__global int *a) { a[get_global_id(0)] += 1; }"
_ITEMS = 1 << 14


def _counters(device: cl.Device) -> str:
    try:
        return f"{count(len(collect.catalogue(device)), 'hardware counter')} can be read."
    except ClprofError as error:
        return str(error)


def _launch(device: cl.Device) -> None:
    pocl.make_usable(device)
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    values = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(_ITEMS, np.int32))
    kernel = cl.Kernel(cl.Program(context, _SOURCE).build(), "trial")
    kernel(queue, (_ITEMS,), (64,), values)
    queue.finish()


def main(words: list[str]) -> None:
    available = devices.available()
    if words:
        _launch(available[words[0]])
    else:
        rows = [
            (key, one.name.strip(), one.platform.name.strip(), _counters(one))
            for key, one in available.items()
        ]
        print(f"\n{json.dumps(rows)}")


if __name__ == "__main__":
    main(sys.argv[1:])
