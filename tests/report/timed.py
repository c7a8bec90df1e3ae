"""A report whose one profile has times that were written by hand, so that every share is known."""

from dataclasses import replace

import pyanalysis
from pyanalysis.profile.samples import Instruction, LineTime, LoopTime, Sampling
from tests.support.profiles import blank_profile

HOSTILE = "\x1b[2J[bold red]x[/]</script><img src=x>\u202e"
SOURCE = f"""kernel void k(global float *a) {{
    int i = get_global_id(0);
    float folded = a[i];
    for (int j = 0; j < 99; j++) {{
        folded += a[j * 64]; // {HOSTILE}
        barrier(CLK_LOCAL_MEM_FENCE);
    }}
    a[i] = folded;
}}"""
_LINES = (
    (5, 0.6, {"global-memory": 0.9, "dependency": 0.1}),
    (6, 0.3, {"barrier": 1.0}),
    (8, 0.1, {"global-memory": 1.0}),
    (2, 0.0, {}),
)
_CODE = (
    (2, "S2R R0, SR_TID.X", 0.0),
    (5, "LDG.E R2, [R4]", 0.54),
    (5, f"FADD R3, R3, R2 {HOSTILE}", 0.06),
    (6, "BAR.SYNC 0x0", 0.3),
    (8, "STG.E [R6], R3", 0.1),
)


def timed(trace, *, on_cpu=False, has_lines=True, padding=0, located=1.0):
    """It has samples and no counts. `padding` adds instructions that take no time to line 5."""
    origin, vector = ("replay", 0.25) if on_cpu else ("hardware", None)
    stalls = {line: {} if on_cpu else own for line, _, own in _LINES}
    rows = [*_CODE[:3], *[(5, "NOP", 0.0)] * padding, *_CODE[3:]]
    place = (lambda line: ("k.cl", line)) if has_lines else (lambda _: (None, None))
    whole = {} if on_cpu else {"global-memory": 0.64, "barrier": 0.3, "dependency": 0.06}
    report = pyanalysis.analyse(trace)
    real = report.profiles[0]
    profile = replace(
        blank_profile(),
        kernel=real.kernel,
        kernel_id=real.kernel_id,
        replay=real.replay,
        sections=real.sections,
        remarks={section: [] for section in real.remarks},
        sources={"k.cl": SOURCE.split("\n")},
        sampling=Sampling("perf", "sass", 1000, 2, 1.0, located * has_lines, whole, vector, None, origin),
        time_by_line=tuple(
            LineTime("k.cl", line, part * located, stalls[line], part * located, vector, origin)
            for line, part, _ in _LINES * has_lines
        ),
        time_by_loop=(LoopTime("k.cl", 4, 7, 0.9, vector, origin),) * (on_cpu and has_lines),
        machine_code=tuple(
            Instruction(16 * index, text, *place(line), part, stalls[line] if part else {})
            for index, (line, text, part) in enumerate(rows)
        ),
    )
    return replace(report, profiles=(profile,), findings=())
