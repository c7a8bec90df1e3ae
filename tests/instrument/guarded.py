"""Random kernels with guards around barriers, each written twice: in OpenCL C, and in Python as a reference.

All are legal and free of races: the work-items of a group part ways only where no barrier follows. In the
reference a work-item is a generator, which yields at each barrier.
"""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace

GROUP, GROUPS, WORDS, N = 8, 3, 64, 3
ITEMS = GROUP * GROUPS
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
_PARAMETERS = "__global uint *out, __global const uint *a, __local uint *tile, uint n"
_IDS = "uint t = get_local_id(0), g = get_group_id(0), i = get_global_id(0);"


@dataclass(frozen=True)
class _Place:
    depth: int
    names: tuple = ()
    """The variables of the loops around it whose trips the whole group makes."""
    may_wait: bool = True
    together: tuple = ("return",)
    """The jumps that the whole group may take."""
    alone: tuple = ("return",)
    """Those that a single work-item may take, since they skip no barrier."""


class Kernel:
    def __init__(self, seed):
        self._rng = rng = random.Random(seed)
        self._c, self._python, self._indent, self._helpers = [], [], 0, []
        self._spare_waits = 1
        """PoCL's time to compile doubles with each guarded barrier."""
        for name, may_wait in (("quiet", False), ("waits", True)):
            self._result = "s"
            head = f"{rng.choice(['', 'static', 'static inline'])} uint {name}({_PARAMETERS}, uint s)"
            with self._nested(f"{head} {{ {_IDS}", f"def {name}(t, g, i, tile, s):"):
                self._emit("", "yield from ()")
                self._block(_Place(1, may_wait=may_wait))
                self._emit("return s;", "return s")
            self._helpers.append(name)
        self._result = ""
        head = f"__kernel void k(__global uint *out, __global const uint *a, uint n) {{ {_IDS}"
        with self._nested(f"{head} __local uint tile[{GROUP}]; uint s = i;", "def k(t, g, i, tile, s):"):
            self._block(_Place(rng.choice([1, 2, 2])))
            if rng.random() < 0.5:
                self._store()
        self.source = "\n".join(self._c)
        self._simulate()

    def _simulate(self):
        self.out, self.accesses, self.reached, self.taken = [0] * ITEMS, Counter(), Counter(), Counter()
        """The output; each line's accesses by kind; and how often each line's `if` is reached and taken."""

        def access(line, kind, value):
            self.accesses[line, kind] += 1
            return value % 2**32

        def test(line, value):
            self.reached[line] += 1
            self.taken[line] += bool(value)
            return value

        names = {"access": access, "test": test, "out": self.out, "a": range(WORDS), "n": N}
        exec("\n".join(self._python), names)
        for group in range(GROUPS):
            tile = [0] * GROUP
            items = [names["k"](t, group, group * GROUP + t, tile, group * GROUP + t) for t in range(GROUP)]
            while (barriers := {next(item, None) for item in items}) != {None}:
                assert len(barriers) == 1, "the work-items wait at different barriers"

    def _emit(self, c, python):
        """`LINE` in the Python text stands for the number of the line of C."""
        self._c.append("  " * self._indent + c)
        self._python.append("  " * self._indent + python.replace("LINE", str(len(self._c))))

    @contextmanager
    def _nested(self, c, python, closing="}"):
        self._emit(c, python)
        self._indent += 1
        yield
        self._emit(closing, "pass")
        self._indent -= 1

    def _uniform(self, place):
        """A condition on which a group agrees, though a compiler cannot always tell."""
        rng = self._rng
        choices = ["n > 0", "n > 1", "n > 5", "g < n", "g != 1", f"i < n * {GROUP}", f"i < {2 * GROUP}"]
        return rng.choice(choices + [f"({name} + g) % 3 != {rng.randrange(3)}" for name in place.names] * 3)

    def _divergent(self, place):
        rng = self._rng
        own = rng.choice(["t == 0", "t < 4", "t > n", "t % 2", "(t + g) % 3 == 1", "t != 0"])
        return rng.choice([own, own, f"{self._uniform(place)} && {own}", f"{own} || {self._uniform(place)}"])

    def _test(self, condition):
        return f"test(LINE, {condition.replace('&&', 'and').replace('||', 'or')})"

    def _may_wait_again(self):
        again = self._spare_waits > 0 and self._rng.random() < 0.3
        self._spare_waits -= again
        return again

    def _block(self, place):
        """First come statements that may wait, and then some that do not."""
        rng = self._rng
        waiting = 1 + self._may_wait_again() if place.may_wait else 0
        for left in reversed(range(waiting)):
            if rng.random() < 0.4:
                self._quiet(replace(place, may_wait=False, depth=min(place.depth, 1), alone=()))
            if place.together and rng.random() < 0.25:
                self._jump(self._uniform(place), place.together)
            self._waiting(replace(place, alone=()) if left else place)
        for _ in range(rng.randint(not waiting, 2)):
            self._quiet(replace(place, may_wait=False, depth=min(place.depth, 1 + place.may_wait)))

    def _waiting(self, place):
        kinds = [self._barrier, self._exchange] + [self._call] * ("waits" in self._helpers)
        kinds += [self._if, self._if, self._if, self._loop, self._loop, self._switch] * (place.depth > 0)
        self._rng.choice(kinds)(replace(place, depth=place.depth - 1))

    def _quiet(self, place):
        kinds = [self._load, self._store, self._store] + [self._call] * bool(self._helpers)
        kinds += [self._if, self._if, self._if, self._loop] * (place.depth > 0)
        kinds += [lambda _: self._jump(self._divergent(place), place.alone)] * 2 * bool(place.alone)
        self._rng.choice(kinds)(replace(place, depth=place.depth - 1))

    def _load(self, _):
        index = f"(i * {self._rng.randint(1, 3)} + n) % {WORDS}"
        self._emit(f"s = s * 3 + a[{index}];", f"s = s * 3 + access(LINE, 'load', a[{index}])")

    def _store(self, _=None):
        self._emit("out[i] = ++s;", "s += 1; out[i] = access(LINE, 'store', s)")

    def _barrier(self, _):
        self._emit(BARRIER, "yield LINE")

    def _exchange(self, _):
        self._emit(f"{BARRIER} tile[t] = s;", "yield LINE; tile[t] = access(LINE, 'store', s)")
        other = f"tile[{GROUP - 1} - t]"
        self._emit(f"{BARRIER} s += {other};", f"yield LINE; s += access(LINE, 'load', {other})")

    def _call(self, place):
        name = "waits" if place.may_wait else "quiet"
        c, python = f"{name}(out, a, tile, n, s)", f"(yield from {name}(t, g, i, tile, s))"
        guard = self._uniform(place) if place.may_wait else self._rng.choice(["t < 4", "n > 1"])
        forms = [
            (f"s = {c};", f"s = {python}"),
            (f"s = {guard} ? {c} + a[t] : s;", f"s = {python} + access(LINE, 'load', t) if {guard} else s"),
            (f"if ({guard} && {c} % 2) s += 5;", f"s += 5 * bool({self._test(f'{guard} && {python} % 2')})"),
        ]
        self._emit(*self._rng.choice([forms[0], *forms]))

    def _jump(self, condition, words):
        word = self._rng.choice(words)
        jump = f"return {self._result}" if word == "return" else word
        self._emit(f"if ({condition}) {jump};", f"if {self._test(condition)}: {jump}")

    def _if(self, place):
        rng = self._rng
        condition = self._uniform(place) if place.may_wait or rng.random() < 0.2 else self._divergent(place)
        with self._nested(f"if ({condition}) {{", f"if {self._test(condition)}:"):
            self._block(place)
        if rng.random() < 0.3:
            with self._nested("else {", "else:"):
                self._block(replace(place, may_wait=place.may_wait and self._may_wait_again()))

    def _switch(self, place):
        """In the reference it is a loop of one trip, which `break` leaves."""
        jumps = {
            name: ("break", *(word for word in getattr(place, name) if word == "return"))
            for name in ("together", "alone")
        }
        with self._nested("switch (g) {", "for _ in [0]:"):
            with self._nested("case 0:", "if g == 0:", ""):
                self._block(replace(place, together=jumps["together"], alone=jumps["alone"]))
                self._emit("break;", "break")
            with self._nested("case 2:", "if g == 2:", ""):
                self._block(replace(place, may_wait=self._may_wait_again(), **jumps))

    def _loop(self, place):
        rng, name = self._rng, f"j{len(self._c)}"
        bound = rng.choice(["n", "2", "g + 1", "n - g"] + ["t % 3 + 1"] * 2 * (not place.may_wait))
        returns = [("return",) * ("return" in words) for words in (place.together, place.alone)]
        inside = replace(
            place,
            names=(*place.names, name) if place.may_wait else place.names,
            together=("break", "continue", *returns[0]),
            alone=("continue",) if place.may_wait else ("break", "continue", *returns[1]),
        )
        if rng.random() < 0.25:
            with self._nested(f"for (uint {name} = 0;; {name}++) {{", f"for {name} in range(9):"):
                self._block(replace(inside, together=("break", *returns[0]), alone=()))
                with self._nested(f"if ({name} >= {bound}) {{", f"if {self._test(f'{name} >= {bound}')}:"):
                    self._block(replace(inside, depth=0, may_wait=False, alone=("break", *returns[1])))
                    self._emit("break;", "break")
            return
        opening, closing = rng.choice(
            [
                (f"for (uint {name} = 0; {name} < {bound}; {name}++) {{", "}"),
                (f"{{ uint {name} = -1; while (++{name} < {bound}) {{", "} }"),
                (f"{{ uint {name} = 0; do {{", f"}} while (++{name} < {bound}); }}"),
            ]
        )
        with self._nested(opening, f"for {name} in range({bound}):", closing):
            self._block(inside)
