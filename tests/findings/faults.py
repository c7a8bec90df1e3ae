"""How faults.cl is launched, and how a test finds its kernels and lines."""

from pathlib import Path

SOURCE = Path(__file__).with_name("faults.cl")
ITEMS, FIXED_ITEMS = 4096, 2048
"""Twins have one name, and are told apart by their ranges."""
PRIME = 131071
SAMPLED = "[cprst]*"
"""The others are faults only on a GPU."""
HOST = f"""
    numbers = np.random.default_rng(1).integers(1 << 32, size=1 << 19, dtype=np.uint32)
    for options, items in (("", {ITEMS}), ("-DFIXED", {FIXED_ITEMS})):
        program = build(open({str(SOURCE)!r}).read(), options)
        for name in program.get_info(cl.program_info.KERNEL_NAMES).split(";"):
            given = buffer(numbers[:256] if name == "lookup" else numbers)
            launch(program, name, (items,), (64,), buffer(0 * numbers), given, np.int32(64))
    program = build("kernel void prime(global int *a) {{ a[get_global_id(0)] = 1; }}")
    launch(program, "prime", ({PRIME},), None, buffer(numbers))
    launch(program, "prime", ({PRIME + 1},), None, buffer(numbers))
"""


def line_of(marker, source=SOURCE):
    lines = source.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"// {marker}"))
    return number


def profile_of(report, kernel, items=ITEMS):
    (found,) = (one for one in report.profiles if (one.kernel, one.global_size) == (kernel, (items,)))
    return found


def findings_of(report, kernel, items=ITEMS):
    """Not those about the launch's size, which depend on the machine's cores and clock."""
    own = profile_of(report, kernel, items).kernel_id
    return [one for one in report.findings if one.kernel_id == own and not one.id.startswith("too-")]
