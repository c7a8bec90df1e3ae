"""List the platforms that a loader offers. Drivers can crash or hang, so this runs as a process of its own.

As a script it takes the loader's path and prints JSON. It imports nothing from clprof, and so starts quickly.
"""

import ctypes
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_TIMEOUT_SECONDS = 60
_MAX_HANDLES = 64
_PLATFORM_NAME, _PLATFORM_VERSION, _DEVICE_NAME, _ALL_DEVICES = 0x0902, 0x0901, 0x102B, 0xFFFFFFFF


class Platform(NamedTuple):
    name: str
    version: str
    devices: list[str]


def platforms(loader: str, environment: Mapping[str, str]) -> list[Platform] | None:
    """The platforms that the loader offers, or None if it crashed or hung."""
    rows = answer([sys.executable, "-I", "-S", __file__, loader], environment)
    return None if rows is None else [Platform(*fields) for fields in rows]


def answer(command: Sequence[str], environment: Mapping[str, str]) -> list[Any] | None:
    """The JSON list that `command` prints on a line of its own, among whatever drivers print."""
    try:
        printed = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS
        ).stdout
        lists = [line for line in printed.splitlines() if line.startswith((b"[[", b"[]"))]
        return list(json.loads(lists[-1].decode(errors="replace"))) if lists else None
    except (subprocess.TimeoutExpired, json.JSONDecodeError):
        return None


def _text(function: Any, handle: int, name: int) -> str:
    value = ctypes.create_string_buffer(1024)
    function(ctypes.c_void_p(handle), name, ctypes.c_size_t(len(value)), value, None)
    return value.value.decode(errors="replace").strip()


def _handles(function: Any, *arguments: object) -> list[int]:
    handles, count = (ctypes.c_void_p * _MAX_HANDLES)(), ctypes.c_uint()
    failed = function(*arguments, _MAX_HANDLES, handles, ctypes.byref(count))
    return [] if failed else [handle for handle in handles[: count.value] if handle]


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
    # Names are then found as a linked program finds them, so a preloaded library comes first.
    ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
    print(f"\n{json.dumps(_ask(ctypes.CDLL(None)))}", flush=True)
