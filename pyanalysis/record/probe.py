"""List the platforms that a loader offers. Drivers can crash or hang, so this runs as a process of its own.

As a script it takes the loader's path and prints JSON. It imports nothing from clprof, and so starts quickly.
"""

import ctypes
import json
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

_TIMEOUT_SECONDS = 60
_MOST = 64
_PLATFORM_NAME, _PLATFORM_VERSION, _DEVICE_NAME, _ALL_DEVICES = 0x0902, 0x0901, 0x102B, 0xFFFFFFFF


class Platform(NamedTuple):
    name: str
    version: str
    devices: list[str]


def platforms(loader: str, environment: Mapping[str, str]) -> list[Platform] | None:
    """None if the loader could not be asked."""
    try:
        answer = subprocess.run(
            [sys.executable, "-I", "-S", __file__, loader],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
        # Drivers print to stdout too.
        lines = [line for line in answer.stdout.splitlines() if line.startswith(b"[")]
        return [Platform(*fields) for fields in json.loads(lines[-1])]
    except (subprocess.TimeoutExpired, IndexError, ValueError):
        return None


def _text(function: Any, handle: int, name: int) -> str:
    value = ctypes.create_string_buffer(1024)
    function(ctypes.c_void_p(handle), name, ctypes.c_size_t(len(value)), value, None)
    return value.value.decode(errors="replace").strip()


def _handles(function: Any, *arguments: object) -> list[int]:
    handles, count = (ctypes.c_void_p * _MOST)(), ctypes.c_uint()
    return [] if function(*arguments, _MOST, handles, ctypes.byref(count)) else list(handles[: count.value])


def _ask(loader: ctypes.CDLL) -> list[Platform]:
    found = []
    for platform in _handles(loader.clGetPlatformIDs):
        devices = _handles(loader.clGetDeviceIDs, ctypes.c_void_p(platform), ctypes.c_uint64(_ALL_DEVICES))
        found.append(
            Platform(
                _text(loader.clGetPlatformInfo, platform, _PLATFORM_NAME),
                _text(loader.clGetPlatformInfo, platform, _PLATFORM_VERSION),
                [_text(loader.clGetDeviceInfo, device, _DEVICE_NAME) for device in devices],
            )
        )
    return found


if __name__ == "__main__":
    print(f"\n{json.dumps(_ask(ctypes.CDLL(sys.argv[1])))}", flush=True)
