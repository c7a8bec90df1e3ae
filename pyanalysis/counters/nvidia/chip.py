"""What a chip's counters are, and which can be sampled together. This half of CUPTI needs no GPU."""

import ctypes
import difflib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from pyanalysis.counters.names import DRAM_READ, L1_SECTORS, SETS, STALL_CYCLES
from pyanalysis.counters.nvidia import cupti, samples
from pyanalysis.counters.nvidia.cupti import CharArray, Cupti, CuptiError
from pyanalysis.counters.packing import pack
from pyanalysis.counters.source import HardwareCounter, PassPlan
from pyanalysis.device.kept_answers import kept_answers
from pyanalysis.text import printable

_FEW_COUNTERS = "CUPTI offers no memory counters here. Install the CUPTI of the driver's own CUDA version."
_NO_STALLS = (
    "No stall reasons: sampling reads only counters that fit in one pass, and on {chip} none of them does."
)


class Chip:
    def __init__(self, library: Cupti, name: str, availability: CharArray | None = None) -> None:
        self.name = name
        self._cupti = library
        self._availability = availability
        self._known_passes: dict[str, int] = {}

    @contextmanager
    def host(self) -> Iterator[int]:
        """A host object keeps every metric ever added to it, so each configuration takes a new one."""
        host = self._cupti(
            "ProfilerHostInitialize",
            profilerType=cupti.PM_SAMPLING,
            pChipName=self.name.encode(),
            pCounterAvailabilityImage=ctypes.addressof(self._availability) if self._availability else None,
        ).pHostObject
        try:
            yield host
        finally:
            self._cupti("ProfilerHostDeinitialize", pHostObject=host)

    def configuration(self, host: int, metrics: Sequence[str]) -> CharArray:
        names = cupti.names(metrics)
        self._cupti(
            "ProfilerHostConfigAddMetrics", pHostObject=host, ppMetricNames=names, numMetrics=len(names)
        )
        size = self._cupti("ProfilerHostGetConfigImageSize", pHostObject=host).configImageSize
        image = cupti.buffer(size)
        self._cupti(
            "ProfilerHostGetConfigImage",
            pHostObject=host,
            configImageSize=size,
            pConfigImage=ctypes.addressof(image),
        )
        return image

    def passes_for(self, metrics: frozenset[str]) -> int:
        """The passes that the metrics and their dependencies take, or 0 if the chip lacks one of them."""
        sampled = samples.with_dependencies(sorted(metrics))
        key = " ".join(sampled)
        # A refusal may have had a passing cause, so it is not kept.
        if key not in self._known_passes and (passes := self._ask_passes(sampled)):
            self._known_passes[key] = passes
        return self._known_passes.get(key, 0)

    def _ask_passes(self, metrics: Sequence[str]) -> int:
        with self.host() as host:
            try:
                image = self.configuration(host, metrics)
            except CuptiError:
                return 0
            address = ctypes.addressof(image)
            answer = self._cupti(
                "ProfilerHostGetNumOfPasses", configImageSize=len(image), pConfigImage=address
            )
        return int(answer.numOfPasses)

    def _can_sample(self, metric: str) -> bool:
        return self.passes_for(frozenset([metric])) == 1

    @cached_property
    def _counter_names(self) -> list[str]:
        with self.host() as host:
            found = self._cupti("ProfilerHostGetBaseMetrics", pHostObject=host, metricType=cupti.COUNTER)
            return sorted({name.decode() for name in found.ppMetricNames[: found.numMetrics]})

    def catalogue(self) -> list[HardwareCounter]:
        with self.host() as host:
            return [
                HardwareCounter(f"{name}.sum", self._description(host, name))
                for name in self._counter_names
                if self._can_sample(f"{name}.sum")
            ]

    def _description(self, host: int, name: str) -> str:
        properties = self._cupti(
            "ProfilerHostGetMetricProperties", pHostObject=host, pMetricName=name.encode()
        )
        return str((properties.pDescription or b"").decode(errors="replace"))

    def plan(self, selection: Sequence[str]) -> PassPlan:
        identity = f"{self.name} {self._cupti.version} ".encode() + bytes(self._availability or b"")
        # Asking for the passes of one plan takes 0.2 s.
        with kept_answers("counters", identity, dict[str, int]) as self._known_passes:
            return self._plan(selection)

    def _plan(self, selection: Sequence[str]) -> PassPlan:
        chosen: list[str] = []
        refused: list[str] = []
        for word in selection:
            if word in SETS:
                firsts = (next(filter(self._can_sample, names), None) for names in dict.fromkeys(SETS[word]))
                chosen += filter(None, firsts)
                if not (set(DRAM_READ) & set(chosen) and set(L1_SECTORS) & set(chosen)):
                    refused.append(_FEW_COUNTERS)
                stalls = [name for names in STALL_CYCLES.values() if names in SETS[word] for name in names]
                if stalls and set(stalls).isdisjoint(chosen):
                    refused.append(_NO_STALLS.format(chip=self.name))
                continue
            metric = f"{word}.sum" if word in self._counter_names else word
            if refusal := self._refusal(metric):
                refused.append(refusal)
            else:
                chosen.append(metric)
        return PassPlan(tuple(pack(list(dict.fromkeys(chosen)), self.passes_for)), tuple(refused))

    def _refusal(self, metric: str) -> str | None:
        passes = self.passes_for(frozenset([metric]))
        if passes == 0:
            near = difflib.get_close_matches(metric.removesuffix(".sum"), self._counter_names, 1)
            hint = (f"Try {near[0]}.sum, or see" if near else "See") + " `clprof replay --list-counters`."
            return f"{self.name} has no counter '{printable(metric)}'. {hint}"
        if passes > 1:
            return (
                f"{metric} takes {passes} passes on {self.name}, and sampling can read only what fits in one."
            )
        if not samples.can_total(metric):
            return f"{metric} cannot be rebuilt from samples. Ask for the counters behind it, ending in .sum."
        return None
