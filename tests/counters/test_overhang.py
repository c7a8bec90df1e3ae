"""How much room a counter image gets for the time outside a window's block."""

import numpy as np

from pyanalysis.counters.nvidia.samples import Samples
from pyanalysis.counters.nvidia.session import Overhang

CALLS_NS = 2_200_000


def samples(count, *, overflowed=False):
    starts = np.arange(count) * 4_000
    return Samples(starts, starts + 4_000, {}, 4_000, overflowed)


def test_the_room_is_all_of_the_calls_until_less_has_been_seen_and_again_after_any_loss():
    overhang = Overhang()
    assert overhang.bound_ns(CALLS_NS) == CALLS_NS
    for count in (120, 100):
        overhang.learn(samples(count), block_ns=80_000)
    assert 400_000 < overhang.bound_ns(CALLS_NS) < 800_000
    for overflowed in (True, False):
        overhang.learn(samples(100, overflowed=overflowed), block_ns=80_000)
    assert overhang.bound_ns(CALLS_NS) == CALLS_NS
