import random
from pathlib import Path

from pyanalysis.architectures import ALL, by_name
from pyanalysis.sections.occupancy.theoretical import Demand, occupancy
from tests.support import compile_c, run
from tests.support.nvidia_wheels import include_folder

# The calculator's device properties: threads, registers, registers a block, KiB of shared memory.
PROPERTIES = {
    (2048, 65536, 65536, 48): (30, 32, 35),
    (2048, 131072, 65536, 112): (37,),
    (2048, 65536, 65536, 64): (50, 60),
    (2048, 65536, 32768, 64): (53, 62),
    (2048, 65536, 65536, 96): (52, 61, 70, 72),
    (1024, 65536, 65536, 64): (75,),
    (2048, 65536, 65536, 164): (80,),
    (1536, 65536, 65536, 100): (86, 88, 89, 120, 121),
    (1536, 65536, 65536, 164): (87,),
    (2048, 65536, 65536, 228): (90, 100, 103),
    (1536, 65536, 65536, 228): (101, 110),
    (1024, 65536, 65536, 228): (107,),
}
GPUS = {cc: properties for properties, capabilities in PROPERTIES.items() for cc in capabilities}
FACTORS = {1: "wave-slots", 2: "registers", 4: "local-memory", 8: "work-groups"}


def configurations(count):
    rng = random.Random(2024)
    for _ in range(count):
        cc = rng.choice(list(GPUS))
        size = rng.choice([rng.randint(1, 1056), 32 * rng.randint(1, 32), 2 ** rng.randint(5, 10)])
        # The calculator does not know that sm_30 stops at 63.
        registers = rng.randint(0, 63 if cc == 30 else rng.choice([64, 255]))
        local_bytes = rng.choice([0, rng.randint(1, 8192), rng.randint(1, 51_000), 1024 * rng.randint(1, 49)])
        yield cc, size, registers, local_bytes


def oracle_line(cc, *launch):
    *limits, shared_kib = GPUS[cc]
    return " ".join(map(str, (*divmod(cc, 10), *limits, shared_kib * 1024, 1024 * (cc >= 80), *launch)))


def test_occupancy_and_limiters_equal_nvidias_calculator_on_10000_configurations():
    assert {f"sm_{cc}" for cc in (10, 11, 12, 13, 20, 21, *GPUS)} == {n for n in ALL if n.startswith("sm_")}
    headers = include_folder("nvidia-cuda-runtime", "cuda_occupancy.h")
    oracle = compile_c(
        Path(__file__).with_name("cuda_oracle.c"), flags=("-isystem", str(headers)), libraries=()
    )
    cases = list(configurations(10_000))
    answers = run([oracle], input="\n".join(oracle_line(*case) for case in cases)).stdout.splitlines()
    for (cc, size, registers, local_bytes), answer in zip(cases, answers, strict=True):
        groups, factors = map(int, answer.split())
        ours = occupancy(by_name(f"sm_{cc}"), Demand(size, registers, local_bytes=local_bytes))
        named = {name for bit, name in FACTORS.items() if factors & bit} if ours.theoretical < 1 else set()
        assert (ours.work_groups, set(ours.limiters)) == (groups, named), (cc, size, registers, local_bytes)
