"""No exact change alters the output of a random kernel. TEST_SEEDS=300 tries more of them.

Nothing checks these variants as `tune` would, so this tests the experiments' own reasoning.
"""

import os
import random
import struct

import numpy as np
import pyopencl as cl
import pytest

from pyanalysis.opencl.program import from_source
from pyanalysis.trace.launch_arguments import ArgumentHistory
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.choice import Choice
from tests.transform.proposing import proposals, queue, with_changes

GEOMETRY = Geometry((16, 8), (4, 2))
WORDS = 16 * 8 * 4
OPENING = """#define AT(n) (4 * i + (n))
#define BUMP y[4 * i] += 3
#define LIMIT n - 2
uint peek(global uint *p, uint at) { return p[at]; }
kernel void k(global uint *y, global uint *z, global const uint *a, int n, int m) {
    uint i = get_global_id(1) * get_global_size(0) + get_global_id(0), s = 1, c = 0;
    int j;
"""


class Generator:
    """A work-item writes only its own four words of `y` and of `z`, so there is one right output."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.is_plain = self.rng.random() < 0.8
        statements = [self.loop(2, []) for _ in range(3)]
        if self.rng.random() < 0.2:
            statements.insert(0, "global uint *p = y + 4 * i;")
            statements.insert(2, "for (j = 0; j < n; j++) y[4 * i] += *p + j;")
        if not self.is_plain:
            statements.insert(1, self.rng.choice([self.exchange, self.tile])())
        ending = self.rng.choice(["\n", "\r\n"])
        self.source = (OPENING + "\n".join([*statements, "z[4 * i + 3] += s + c;", "}"])).replace(
            "\n", ending
        )

    def exchange(self):
        fence = "barrier(CLK_GLOBAL_MEM_FENCE);"
        return f"s += y[4 * (i ^ 1)] * 0; {fence} y[4 * i] += i; {fence} s += y[4 * (i ^ 1)]; {fence}"

    def tile(self):
        return (
            "local uint t[2][4]; t[get_local_id(1)][get_local_id(0)] = a[i]; barrier(CLK_LOCAL_MEM_FENCE);"
            "s += t[1 - get_local_id(1)][3 - get_local_id(0)];"
        )

    def element(self, names):
        index = self.rng.choice(
            ["4 * i"] * 6 + ["4*i + 1", "AT(2)", "4 * i + (c & 3)", f"4 * i + ({names[-1]} & 3)"]
        )
        return f"{self.rng.choice('yyz')}[{index}]"

    def value(self, names):
        forms = [f"a[(i + {self.rng.choice(names)}) & 127]"] * 6
        return self.rng.choice([*forms, "s", "m", "get_global_id(1)", self.element(names), "peek(z, 4 * i)"])

    def statement(self, depth, names):
        update = f"{self.element(names)} {self.rng.choice(['+=', '+=', '^=', '='])} {self.value(names)};"
        jump = f"if (({self.value(names)} & 3) == 0) {self.rng.choice(['break', 'continue'])};"
        others = [jump, f"s = s * 3 + {self.value(names)};", "c++;", "BUMP;", f"if (s & 1) {{ {update} }}"]
        if depth and self.rng.random() < 0.25:
            return self.loop(depth - 1, names)
        return self.rng.choice([update] * 10 + others)

    def loop(self, depth, names):
        name = self.rng.choice([f"k{depth}", *(["j"] if "j" not in names else [])])
        declared = name if name == "j" else f"{self.rng.choice(['int', 'uint', 'short'])} {name}"
        first = self.rng.choice(["0", "0", "1", "i & 3", "get_global_id(0)"])
        bound = self.rng.choice(["n", "m", "3", "LIMIT", "(int)(i & 3)", "(c & 3)"])
        body = [self.statement(depth, [*names, name]) for _ in range(self.rng.randint(1, 3))]
        gap = self.rng.choice([" ", "\n\t"])
        is_bare = len(body) == 1 and self.rng.random() < 0.6
        text = f"for ({declared} = {first}; {name} {self.rng.choice(['<', '<='])} {bound}; {name}++){gap}"
        text += body[0] if is_bare else f"{{{gap}{gap.join(body)}{gap}}}"
        return self.rng.choice([text] * 3 + [f"if (i & 4){gap}{text}", f"if (i & 2) {{ {text} }} else s++;"])


def outputs(source, geometry, seed):
    kernel = cl.Kernel(from_source(queue().context, source.encode(), "-w"), "k")
    found = []
    for m in (0, 4):
        arrays = list(np.random.default_rng(seed).integers(0, 1000, (3, WORDS), np.uint32))
        buffers = [cl.Buffer(queue().context, cl.mem_flags.COPY_HOST_PTR, hostbuf=one) for one in arrays]
        kernel.set_args(*buffers, np.int32(5), np.int32(m))
        cl.enqueue_nd_range_kernel(queue(), kernel, geometry.global_size, geometry.local_size)
        for array, buffer in zip(arrays, buffers, strict=True):
            cl.enqueue_copy(queue(), array, buffer)
        found.append(np.array(arrays).tolist())
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", 6))))
def test_exact_changes_leave_the_output_as_it_was(seed):
    source, rng = Generator(seed).source, random.Random(seed)
    history = ArgumentHistory(2, values={3: {struct.pack("i", 5)}, 4: {struct.pack("i", m) for m in (0, 4)}})
    changes = proposals(
        source, sizes=(GEOMETRY.global_size, GEOMETRY.local_size), history=history, is_nvidia=False
    )
    exact = [one for one in changes if one.is_exact and (one.position < (3,) or one.resizing)]
    rng.shuffle(exact)
    choice = Choice().plus(*exact)
    changed = with_changes(source, choice.changes)
    assert changed != source
    assert outputs(changed, choice.resized(GEOMETRY), seed) == outputs(source, GEOMETRY, seed), changed
