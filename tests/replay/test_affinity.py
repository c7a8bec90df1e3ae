"""On which cores a CPU driver's threads run while variants are compared."""

import json
import os

import pytest

from tests.replay.helper import script
from tests.support import run

CORES = sorted(os.sched_getaffinity(0))[-2:]
HOST = '''
    import json, pathlib, threading
    from pyanalysis.device.affinity import threads_pinned

    def ticks():
        stats = pathlib.Path("/proc/self/task").glob("*/stat")
        return {int(one.parent.name): int(one.read_text().split()[13]) for one in stats}

    def cores(threads):
        return sorted(sorted(os.sched_getaffinity(one)) for one in threads)

    program = build("""kernel void k(global uint *a) {
        for (int i = 0; i < 100000; i++) a[get_global_id(0)] = a[get_global_id(0)] * a[get_global_id(0)] + i;
    }""")
    arguments = program, "k", (2048,), (1,), buffer(np.ones(2048, np.uint32))
    launch(*arguments)
    with threads_pinned(queue.device):
        before = ticks()
        launch(*arguments)
        after = ticks()
        busy = sorted(before, key=lambda one: before[one] - after[one])[: queue.device.max_compute_units]
        during = cores(busy), cores([threading.get_native_id()])
    print(json.dumps([*during, cores(busy)]))
'''


def cores_seen(threads, env):
    """Those of the threads that ran the kernel, of Python's, and of the former afterwards."""
    counts = dict.fromkeys(["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"], str(threads))
    return json.loads(
        run(["taskset", "-c", ",".join(map(str, CORES)), *script(HOST)], env=env | counts).stdout
    )


@pytest.mark.parametrize("driver", ["system", "current"])
def test_each_thread_gets_one_of_the_users_cores_and_then_all_again(request, driver):
    env = request.getfixturevalue("current_pocl") if driver == "current" else {}
    assert cores_seen(len(CORES), env) == [[[one] for one in CORES], [CORES], [CORES] * len(CORES)]


def test_with_a_core_to_spare_nothing_is_pinned():
    assert cores_seen(1, {}) == [[CORES]] * 3
