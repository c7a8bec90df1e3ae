"""Make an OpenCL kernel's PTX launchable through CUDA, changing as little of its code as can be.

OpenCL's driver passes the range's offsets in `%envreg` registers, `__local` arguments as addresses, and
images and samplers apart. CUDA does none of that, so those values come from a constant array, `SETTINGS`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyopencl as cl

from pyanalysis.ptx.module import Function, Module, Statement
from pyanalysis.trace.checkpoints import Argument, Image, Sampler
from pyanalysis.worker.errors import ReplaySkipped

SETTINGS = "__clprof_settings"
RANGE_SETTINGS = 10
"""The first settings are `%envreg0` to 9: group offsets, global offsets, group counts, and dimensions."""

_LOCAL_MEMORY = "__clprof_local"
_SAMPLER = re.compile(r"\.global\s+\.samplerref\s+([\w$]+)\s*(?:=\s*\{([^}]*)\})?\s*;")
_IMAGE_OPERAND = re.compile(r"\[\s*([%\w$]+)\s*(?:,\s*([%\w$]+)\s*)?(?:,\s*\{([^}]*)\}\s*)?\]")
_ORDER, _MODE = cl.channel_order, cl.addressing_mode
_ARGB = 0x10B7
_ADDRESSING = {"wrap": _MODE.REPEAT, "mirror": _MODE.MIRRORED_REPEAT, "clamp_to_border": _MODE.CLAMP}
CHANNELS: dict[int, str] = {
    _ORDER.R: "x001",
    _ORDER.A: "000x",
    _ORDER.RG: "xy01",
    _ORDER.RA: "x00y",
    _ORDER.RGBA: "xyzw",
    _ORDER.BGRA: "zyxw",
    _ARGB: "yzwx",
    _ORDER.INTENSITY: "xxxx",
    _ORDER.LUMINANCE: "xxx1",
}
"""Which stored channel each of a read's four results is. CUDA's arrays have no order of their own."""


@dataclass(frozen=True)
class ImageHandle:
    """A texture object for an image argument and a sampler, or with no sampler, its surface object."""

    argument: int
    sampler: Sampler | None


class CudaKernel:
    def __init__(self, module: Module, name: str, arguments: Sequence[Argument]) -> None:
        self.settings: list[ImageHandle | int] = [0] * RANGE_SETTINGS
        """What each 64-bit word of `SETTINGS` must hold."""
        functions = module.reached_from(name)
        self._arguments = dict(zip(functions[0].parameter_names, arguments, strict=False))
        self.local_arguments = [
            index for index, one in enumerate(functions[0].parameters) if ".ptr .shared" in one
        ]
        """Each takes its offset in the launch's dynamic shared memory."""
        self._samplers = {name: _sampler(fields) for name, fields in _SAMPLER.findall(module.declarations)}
        self._samplers |= {name: one.sampler for name, one in self._arguments.items() if one.sampler}
        edited = [function.with_body(self._body(function)) for function in functions]
        added = f".const .align 8 .b64 {SETTINGS}[{len(self.settings)}];\n"
        added += f".extern .shared .align 128 .b8 {_LOCAL_MEMORY}[];\n" * bool(self.local_arguments)
        text = _SAMPLER.sub("", str(module.edited(edited, added)))
        text = re.sub(r"\.param\s+\.(?:texref|surfref|samplerref)", ".param .u64", text)
        self.ptx = re.sub(r",\s*texmode_independent|\.ptr \.shared(?: \.align \d+)?", "", text)

    def _setting(self, value: ImageHandle | int) -> str:
        if value not in self.settings[RANGE_SETTINGS:]:
            self.settings.append(value)
        return f"[{SETTINGS}+{8 * self.settings.index(value, RANGE_SETTINGS)}]"

    def _body(self, function: Function) -> Iterator[Statement | str]:
        yield ".reg .b64 %clprof_handle; .reg .b32 %clprof_<4>, %clprof_x, %clprof_y, %clprof_z, %clprof_w;"
        for statement in function.body:
            lines = list(self._translated(statement))
            guard = f"@{statement.guard} " if statement.guard else ""
            yield from (f"{guard}{line};" for line in lines) if lines else [statement]

    def _translated(self, statement: Statement) -> Iterator[str]:
        """Nothing if it can stay as it is."""
        name, result = statement.opcode.partition(".")[0], statement.operands.partition(",")[0]
        operand = _IMAGE_OPERAND.search(statement.operands)
        argument = self._arguments.get(operand[1]) if operand else None
        if register := re.search(r"%envreg(\d+)", statement.operands):
            if int(register[1]) >= RANGE_SETTINGS:
                raise ReplaySkipped(f"its PTX reads {register[0]}, whose meaning clprof does not know")
            yield f"ld.const.b32 %clprof_0, [{SETTINGS}+{8 * int(register[1])}]"
            yield f"{statement.opcode} {statement.operands.replace(register[0], '%clprof_0')}"
        elif name == "ld" and argument and argument.index in self.local_arguments:
            yield f"{statement.opcode} {statement.operands}"
            yield f"mov.u64 %clprof_handle, {_LOCAL_MEMORY}"
            if statement.opcode.endswith("64"):
                yield f"add.u64 {result}, {result}, %clprof_handle"
            else:
                yield "cvt.u32.u64 %clprof_0, %clprof_handle"
                yield f"add.u32 {result}, {result}, %clprof_0"
        elif name in ("tex", "txq", "suld", "sust", "suq") and operand:
            if not (argument and argument.image) or (name == "tex" and operand[2] not in self._samplers):
                raise ReplaySkipped("it chooses an image or a sampler at run time, which CUDA cannot do")
            if name in ("txq", "suq"):
                answer = _properties(argument.image).get(statement.opcode.split(".")[1], 0)
                yield f"ld.const.b32 {result}, {self._setting(answer)}"
            elif name == "tex":
                yield from self._read(statement, operand, argument, argument.image)
            else:
                yield f"ld.const.b64 %clprof_handle, {self._setting(ImageHandle(argument.index, None))}"
                yield f"{statement.opcode} {statement.operands.replace(operand[1], '%clprof_handle')}"

    def _read(
        self, statement: Statement, operand: re.Match[str], argument: Argument, image: Image
    ) -> Iterator[str]:
        sampler, coordinates = self._samplers[operand[2]], [one.strip() for one in operand[3].split(",")]
        if image.order not in CHANNELS:
            raise ReplaySkipped(f"CUDA has no channel order like that of argument {argument.index}")
        # A fetch at whole coordinates ignores the sampler, and only OpenCL's form of it can clamp by itself.
        if statement.opcode.endswith(".s32") and sampler.addressing == _MODE.CLAMP_TO_EDGE:
            extents = filter(None, (image.layers, image.width, image.height, image.depth))
            for axis, extent in zip(range(len(coordinates)), extents, strict=False):
                yield f"ld.const.b32 %clprof_{axis}, {self._setting(extent - 1)}"
                yield f"min.s32 %clprof_{axis}, %clprof_{axis}, {coordinates[axis]}"
                yield f"max.s32 %clprof_{axis}, %clprof_{axis}, 0"
                coordinates[axis] = f"%clprof_{axis}"
        yield f"ld.const.b64 %clprof_handle, {self._setting(ImageHandle(argument.index, sampler))}"
        stored = ", ".join(f"%clprof_{channel}" for channel in "xyzw")
        place = f"[%clprof_handle, {{{', '.join(coordinates)}}}]"
        yield f"{statement.opcode} {{{stored}}}, {place}{statement.operands[operand.end() :]}"
        constants = {"0": "0", "1": "0x3f800000" if ".v4.f32" in statement.opcode else "1"}
        results = re.findall(r"[%\w$]+", statement.operands[: operand.start()])
        for result, channel in zip(results, CHANNELS[image.order], strict=False):
            yield f"mov.b32 %clprof_0, {constants.get(channel, f'%clprof_{channel}')}"
            yield f"mov.b32 {result}, %clprof_0"


def _sampler(fields: str) -> Sampler:
    values = dict(re.findall(r"(\w+)\s*=\s*(\w+)", fields))
    return Sampler(
        normalized=values.get("force_unnormalized_coords") != "1",
        addressing=_ADDRESSING.get(values.get("addr_mode_0", ""), _MODE.CLAMP_TO_EDGE),
        filter=cl.filter_mode.LINEAR if values.get("filter_mode") == "linear" else cl.filter_mode.NEAREST,
    )


def _properties(image: Image) -> Mapping[str, int]:
    """By their names in `txq` and `suq`."""
    sizes = {"width": image.width, "height": image.height, "depth": image.depth, "array_size": image.layers}
    return sizes | {"channel_order": image.order, "channel_data_type": image.data_type}
