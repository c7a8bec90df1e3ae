"""AMD's code object manager: the library with which ROCm's OpenCL driver builds programs."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_size_t, c_uint64
from functools import cache
from pathlib import Path

from pyanalysis.offline.results import CompileFailed
from pyanalysis.opencl.build_log import first_error
from pyanalysis.text import decode

_SOURCE, _LOG, _BITCODE, _RELOCATABLE = 1, 5, 6, 7
_OPENCL_1_2 = 1
_ACTIONS = {
    2: {"compile": 15, "link": 4, "generate": 7, "assemble": 10},
    3: {"compile": 12, "link": 3, "generate": 5, "assemble": 8},
}
"""By comgr's major version, which numbered them anew."""


class Comgr:
    """Its handles are never released: the worker ends soon, and takes them with it."""

    def __init__(self, path: Path) -> None:
        major, minor = c_size_t(), c_size_t()
        try:
            self._library = ctypes.CDLL(str(path))
            self._library.amd_comgr_get_version(byref(major), byref(minor))
        except (OSError, AttributeError) as error:
            raise CompileFailed(f"it could not be loaded ({error})") from None
        self.version = f"{major.value}.{minor.value}"
        if major.value not in _ACTIONS:
            raise CompileFailed(f"clprof does not know the interface of comgr {self.version}")
        self._actions = _ACTIONS[major.value]

    def build(
        self,
        units: Sequence[tuple[bytes, Sequence[str]]],
        target: str,
        code_options: Sequence[str],
        llvm_options: Sequence[str],
    ) -> tuple[bytes, bytes]:
        """The assembly and the code object, by the steps that the driver takes."""
        parts = [self._bitcode(source, options, target) for source, options in units]
        linked = self._do("link", self._set(_BITCODE, parts, "bc"), target, ())
        assembly = self._read(self._do("generate", linked, target, [*code_options, *llvm_options]), _SOURCE)
        assembled = self._do("assemble", self._set(_SOURCE, [assembly], "s"), target, code_options)
        return assembly, self._read(assembled, _RELOCATABLE)

    def _bitcode(self, source: bytes, options: Sequence[str], target: str) -> bytes:
        """A `-cl-std` among the options overrules the language."""
        inputs = self._set(_SOURCE, [source], "cl")
        return self._read(self._do("compile", inputs, target, options, _OPENCL_1_2), _BITCODE)

    def _call(self, function: str, *arguments: object) -> None:
        if status := self._library[f"amd_comgr_{function}"](*arguments):
            raise CompileFailed(f"amd_comgr_{function} failed with status {status}")

    def _made(self, function: str, *arguments: object) -> c_uint64:
        self._call(function, *arguments, byref(handle := c_uint64()))
        return handle

    def _set(self, kind: int, contents: Sequence[bytes], suffix: str) -> c_uint64:
        members = self._made("create_data_set")
        for number, content in enumerate(contents):
            data = self._made("create_data", kind)
            self._call("set_data", data, c_size_t(len(content)), content)
            self._call("set_data_name", data, f"{number}.{suffix}".encode())
            self._call("data_set_add", members, data)
        return members

    def _read(self, members: c_uint64, kind: int) -> bytes:
        if not self._made("action_data_count", members, kind).value:
            return b""
        data, size = self._made("action_data_get_data", members, kind, c_size_t(0)), c_size_t()
        self._call("get_data", data, byref(size), None)
        self._call("get_data", data, byref(size), content := ctypes.create_string_buffer(size.value))
        return content.raw

    def _do(
        self, action: str, inputs: c_uint64, target: str, options: Sequence[str], language: int = 0
    ) -> c_uint64:
        info, outputs = self._made("create_action_info"), self._made("create_data_set")
        if self._library.amd_comgr_action_info_set_isa_name(info, f"amdgcn-amd-amdhsa--{target}".encode()):
            raise CompileFailed(f"comgr {self.version} does not know {target}")
        words = (c_char_p * len(options))(*map(os.fsencode, options))
        self._call("action_info_set_option_list", info, words, c_size_t(len(options)))
        self._call("action_info_set_language", info, language)
        self._call("action_info_set_logging", info, c_bool(True))
        if self._library.amd_comgr_do_action(self._actions[action], info, inputs, outputs):
            raise CompileFailed(first_error(decode(self._read(outputs, _LOG))) or f"it could not {action}")
        return outputs


loaded = cache(Comgr)
