"""The model against an H100's hardware counters."""

import csv

import numpy as np
import pytest

from tests.instrument.launches import floats, line, measured
from tests.support import DATA

with (DATA / "coalescing.csv").open() as file:
    ANSWERS = list(csv.DictReader(file))


def launch(answer):
    """The figures at a smaller size, and how many times smaller it is."""
    name = answer["kernel"]
    settings = {key: int(value) for key, value in (pair.split("=") for pair in answer["setting"].split())}
    source, local_size = (DATA / "kernels.cl").read_bytes(), [int(n) for n in answer["local_size"].split("x")]
    if name == "stencil":
        arguments = [floats(256 * 256) for _ in range(3)]
        return measured(source, arguments, (254, 254), local_size, name=name, offset=(1, 1), compare=True), 1
    options = f"-DPITCH={settings.pop('PITCH')}" if "PITCH" in settings else ""
    scalars = [512] if "n" in settings else list(settings.values())
    arguments = [np.zeros(1 << 19, np.float32), floats(1 << 19), *scalars]
    global_size = (512, 512) if "n" in settings else 1 << 18
    return measured(source, arguments, global_size, local_size, options, name), 64


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer['kernel']} {answer['setting']}")
def test_model_equals_the_hardware_counters(answer, each_platform):
    figures, smaller = launch(answer)
    model = figures.coalescing
    assert model.load_efficiency == pytest.approx(float(answer["load_efficiency"]), abs=5e-5)
    assert model.store_efficiency == pytest.approx(float(answer["store_efficiency"]), abs=5e-5)
    assert model.load_requests * smaller == int(answer["load_requests"])
    assert model.store_requests * smaller == int(answer["store_requests"])
    assert model.load_transactions * smaller == int(answer["load_sectors"])
    assert model.store_transactions * smaller == int(answer["store_sectors"])
    # The hardware's count of conflicts has a little noise.
    assert figures.banks.load_conflicts * smaller == pytest.approx(
        int(answer["local_load_conflicts"]), abs=1e5
    )

    text, pattern = {
        "copy_offset offset=0": ("in[i]", "contiguous"),
        "copy_offset offset=1": ("in[i]", "misaligned by 4 bytes"),
        "copy_stride stride=2": ("in[i]", "stride 8 bytes"),
        "broadcast ": ("in[get_group_id(0)]", "broadcast"),
        "transpose n=4096": ("out[x * n + y]", "stride 2,048 bytes"),
        "transpose_tiled n=4096 PITCH=32": ("tile[x][y]", "stride 128 bytes"),
        "transpose_tiled n=4096 PITCH=33": ("tile[x][y]", "stride 132 bytes"),
        "stencil ": ("now[AT(x + 1, y)]", "misaligned by 8 bytes"),
    }[f"{answer['kernel']} {answer['setting']}"]
    found = line(figures, text)
    assert (found.pattern_text, found.argument) == (pattern, text.partition("[")[0])
    written = (DATA / "kernels.cl").read_text().splitlines()[found.line - 1]
    assert written[found.column - 1 :].startswith(text)
