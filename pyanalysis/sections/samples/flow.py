"""Which of NVIDIA's machine instructions can run before which."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Generic, TypeVar

from pyanalysis.profile.samples import Instruction
from pyanalysis.sections.samples import sass
from pyanalysis.sections.samples.sampled import Sampled

_Code = TypeVar("_Code", Sampled, Instruction)


class Flow(Generic[_Code]):
    def __init__(self, code: Sequence[_Code]) -> None:
        """The instructions are in the order of their addresses."""
        self._before: defaultdict[int, list[_Code]] = defaultdict(list)
        for one, following in pairwise(code):
            # A wave that waits for its last stores stands at the endless loop after EXIT.
            if sass.falls_through(one.text) or sass.target(following.text) == following.address:
                self._before[following.address].append(one)
        jumps = {one.address: to for one in code if (to := sass.target(one.text)) is not None}
        starts = set(jumps.values())
        self.blocks: list[list[_Code]] = []
        """Instructions that always run together."""
        for one in code:
            if not self.blocks or self.blocks[-1][-1].address in jumps or one.address in starts:
                self.blocks.append([])
            self.blocks[-1].append(one)
            if one.address in jumps:
                self._before[jumps[one.address]].append(one)

    def just_before(self, one: _Code) -> list[_Code]:
        return self._before[one.address]

    def back_to(self, one: _Code, stops: Callable[[_Code], bool]) -> list[_Code]:
        """All that can run before it, as far back as the first instruction on each way that `stops`."""
        reached: dict[int, _Code] = {}
        waiting = list(self.just_before(one))
        while waiting:
            if (each := waiting.pop()).address not in reached:
                reached[each.address] = each
                waiting += [] if stops(each) else self.just_before(each)
        return [reached[address] for address in sorted(reached)]
