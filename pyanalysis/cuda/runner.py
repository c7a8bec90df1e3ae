"""Launch a checkpoint's kernel, as OpenCL's compiler made it, through CUDA."""

import ctypes
import itertools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from typing import Self, cast

import numpy as np

from pyanalysis.cuda import driver
from pyanalysis.cuda.memory import CudaBuffer, CudaImage, pinned_bytes
from pyanalysis.device.launch import Launch
from pyanalysis.device.memory import scratch_for
from pyanalysis.device.restored import Outcome, RestoredCheckpoint
from pyanalysis.opencl import nvidia
from pyanalysis.ptx.for_cuda import RANGE_SETTINGS, SETTINGS, CudaKernel, ImageHandle
from pyanalysis.rebuild.ptx import kernel_ptx, with_encoded_paths, with_paths_on_disk
from pyanalysis.rounding import round_up
from pyanalysis.trace.checkpoints import Argument, Image, Memory
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped

JIT_MAX_REGISTERS, JIT_ERROR_LOG_BUFFER, JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 0, 5, 6
JIT_OPTIMIZATION_LEVEL, JIT_GENERATE_LINE_INFO = 7, 13
JIT_INPUT_PTX = 1
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
_JIT_OPTIONS = {"-cl-nv-maxrregcount": JIT_MAX_REGISTERS, "-cl-nv-opt-level": JIT_OPTIMIZATION_LEVEL}
_MAX_GROUPS = (2**31 - 1, 65535, 65535)
_LOCAL_ALIGNMENT_BYTES = 128


class CudaRunner(RestoredCheckpoint):
    """Making one assembles the kernel. It can run while it is entered, and leaving frees its memory."""

    memories: Mapping[int, CudaBuffer]

    def __init__(self, launch: Launch, *, on_disk: bool = False) -> None:
        """With `on_disk`, its line tables name files that other tools can open."""
        if not nvidia.drives(launch.device):
            raise ReplaySkipped(f"CUDA needs NVIDIA's own driver, and this is {launch.device.name.strip()}")
        super().__init__(launch.request, launch.checkpoint, launch.device)
        name, shape = self.checkpoint.kernel.name, self.checkpoint.shape
        self._local_size = (*launch.pinned_size[0], 1, 1)[:3]
        self._offset = (*shape.global_offset, 0, 0)[:3]
        sizes = list(zip((*shape.global_size, 1, 1), self._local_size, strict=False))
        if any(items % local for items, local in sizes):
            raise ReplaySkipped("its work-groups are not all of one size, which CUDA needs")
        self._groups = [items // local for items, local in sizes]
        module, self.why_no_lines = kernel_ptx(launch.rebuilt, name)
        self._kernel = CudaKernel(module, name, self.checkpoint.arguments)
        self.context = driver.context_on(launch.device)
        heartbeat.stage("assembling its PTX")
        ptx = self._kernel.ptx
        ptx = with_paths_on_disk(launch.rebuilt, ptx) if on_disk else with_encoded_paths(ptx)
        self.cubin = _assemble(ptx, launch.rebuilt.assembler_options)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            # It is never unloaded: CUPTI would take later code at its addresses for its own.
            module = c_void_p(driver.create("cuModuleLoadData", self.cubin))
            self._function = c_void_p(
                driver.create("cuModuleGetFunction", module, self.checkpoint.kernel.name.encode())
            )
            self._settings_address = driver.create("cuModuleGetGlobal_v2", None, module, SETTINGS.encode())
            scratch = scratch_for(self.checkpoint.memories, pinned_bytes)
            self.memories = {
                memory.index: self._allocate(memory, scratch) for memory in self.checkpoint.memories
            }
            self._settings = np.array([*map(self._setting, self._kernel.settings)], np.uint64)
            self._local_bytes = 0
            self._values = [
                ctypes.create_string_buffer(self._value(one)) for one in self.checkpoint.arguments
            ]
            driver.call(
                "cuFuncSetAttribute", self._function, MAX_DYNAMIC_SHARED_SIZE_BYTES, self._local_bytes
            )
            self._events = [c_void_p(driver.create("cuEventCreate", 0)) for _ in range(2)]
            for event in self._events:
                self._cleanup.callback(driver.call, "cuEventDestroy_v2", event)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # After a fault in the kernel every call fails, and the first failure is the one to report.
        with suppress(driver.CudaError):
            self._cleanup.close()

    def run(self, kind: str, launches: int = 1) -> Outcome:
        """Launch it so often, each time from restored memory. The last launch's time and output count."""
        on_device = launches > 1 and self._can_restore_on_device()
        for _ in range(launches):
            restored_bytes = self._restore_on_device() if on_device else self._restore()
            heartbeat.stage("the kernel under CUDA", self._limit_s("instrumented"))
            device_ns = self._launch()
            if not on_device:
                outcome = self._checked(kind, device_ns, restored_bytes, thorough=True)
        return self._checked(kind, device_ns, restored_bytes, thorough=True) if on_device else outcome

    def _launch(self) -> int:
        parameters = (c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        for index, grid in enumerate(self._grids()):
            if not index:
                driver.call("cuEventRecord", self._events[0], None)
            driver.call(
                "cuLaunchKernel",
                self._function,
                *grid,
                *self._local_size,
                self._local_bytes,
                None,
                parameters,
                None,
            )
        driver.call("cuEventRecord", self._events[1], None)
        driver.call("cuEventSynchronize", self._events[1])
        driver.call("cuEventElapsedTime", byref(milliseconds := c_float()), *self._events)
        return round(milliseconds.value * 1e6)

    def _grids(self) -> Iterator[list[int]]:
        """The range in parts that CUDA can launch. Each has its settings in place when it is given."""
        for first in itertools.product(
            *(range(0, n, most) for n, most in zip(self._groups, _MAX_GROUPS, strict=True))
        ):
            offsets = (
                at + group * size
                for at, group, size in zip(self._offset, first, self._local_size, strict=True)
            )
            self._settings[:RANGE_SETTINGS] = (
                *first,
                *offsets,
                *self._groups,
                len(self.checkpoint.shape.global_size),
            )
            copied = c_void_p(self._settings.ctypes.data), c_size_t(self._settings.nbytes)
            driver.call("cuMemcpyHtoD_v2", c_uint64(self._settings_address), *copied)
            yield [min(n - at, most) for n, at, most in zip(self._groups, first, _MAX_GROUPS, strict=True)]

    def _allocate(self, memory: Memory, scratch: np.typing.NDArray[np.uint8]) -> CudaBuffer:
        image = next(
            (one for one in self.checkpoint.arguments if one.memory == memory.index and one.image), None
        )
        if memory.kind == "image" and image:
            return CudaImage(memory, self.blobs, scratch, self._cleanup, image)
        return CudaBuffer(memory, self.blobs, scratch, self._cleanup)

    def _setting(self, wanted: ImageHandle | int) -> int:
        if isinstance(wanted, int):
            return wanted
        argument = self.checkpoint.arguments[wanted.argument]
        return self.memories[cast(int, argument.memory)].handle(
            argument, cast(Image, argument.image), wanted.sampler
        )

    def _value(self, argument: Argument) -> bytes:
        """Images, samplers and NULL buffers all get 0."""
        word = 0
        if argument.index in self._kernel.local_arguments:
            word = round_up(self._local_bytes, _LOCAL_ALIGNMENT_BYTES)
            self._local_bytes = word + argument.size_bytes
        elif argument.memory is not None:
            word = self.memories[argument.memory].view(argument)
        return bytes(c_uint64(word)) if argument.value is None or argument.kind != "value" else argument.value


def _assemble(ptx: str, build_options: tuple[str, ...]) -> bytes:
    log = ctypes.create_string_buffer(4096)
    options = {
        JIT_GENERATE_LINE_INFO: 1,
        JIT_ERROR_LOG_BUFFER: ctypes.addressof(log),
        JIT_ERROR_LOG_BUFFER_SIZE_BYTES: len(log),
    }
    for option in build_options:
        name, _, value = option.replace(" ", "=").partition("=")
        if name in _JIT_OPTIONS and value.lstrip("=").isdecimal():
            options[_JIT_OPTIONS[name]] = int(value.lstrip("="))
        elif name == "-cl-opt-disable":
            options[JIT_OPTIMIZATION_LEVEL] = 0
    # The driver keeps these arrays until the link is destroyed.
    keys, values = (c_int * len(options))(*options), (c_void_p * len(options))(*options.values())
    link, cubin, size, text = c_void_p(), c_void_p(), c_size_t(), ptx.encode()
    driver.call("cuLinkCreate_v2", len(options), keys, values, byref(link))
    try:
        driver.call(
            "cuLinkAddData_v2", link, JIT_INPUT_PTX, text, c_size_t(len(text) + 1), b"kernel", 0, None, None
        )
        driver.call("cuLinkComplete", link, byref(cubin), byref(size))
        return ctypes.string_at(cubin, size.value)
    except driver.CudaError as error:
        raise ReplayFailed(
            f"CUDA did not take its PTX: {log.value.decode().partition(chr(10))[0] or error}"
        ) from None
    finally:
        driver.call("cuLinkDestroy", link)
