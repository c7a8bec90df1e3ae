"""Random kernels, each with a plain simulation of what its waves do in lockstep.

Conditions and addresses use only the work-item's id and loop variables, in words that C and Python share.
"""

import random
from collections import defaultdict

ITEMS, GROUP, WAVE, WORDS = 192, 96, 32, 1024


class Kernel:
    def __init__(self, seed):
        self._rng = random.Random(seed)
        self._lines = []
        self.requests = defaultdict(list)
        """For each line with a load, its waves."""
        self._emit("void helper(__global const uint *a, uint i, uint j0, uint *sum) { uint s = *sum;")
        self._helper = self._block(["j0"], 1, in_loop=False, may_call=False)
        self._emit("*sum = s; }")
        self._emit("__kernel void k(__global uint *out, __global const uint *a) {")
        self._emit("uint i = get_global_id(0), s = 1;")
        body = self._block([], 3, in_loop=False, may_call=True, length=6)
        self._emit("out[i] = s; }")
        self.source = "\n".join(self._lines)
        for first in range(0, ITEMS, WAVE):
            body(set(range(first, first + WAVE)), {}, set())

    def _emit(self, line):
        self._lines.append(line)
        return len(self._lines)

    def _expression(self, names, limit):
        rng = self._rng
        terms = [f"(i >> {rng.choice([0, 0, 1, 3, 5])}) * {rng.choice([1, 1, 2, 7])}", str(rng.randrange(9))]
        text = f"({' + '.join(terms + [f'{name} * {rng.randrange(4)}' for name in names])}) % {limit}"
        code = compile(text, "generated", "eval")
        return text, lambda lane, values: eval(code, values | {"i": lane})

    def _block(self, names, depth, in_loop, may_call, length=None):
        """Each statement is a function from the lanes that enter it to those that reach its end.

        It adds those that `continue` to its last argument.
        """
        kinds = [self._load] * 3 + [self._if, self._loop, self._loop, self._switch] * (depth > 0)
        kinds += [self._jump] * in_loop + [self._call] * may_call
        count = length or self._rng.randint(1, 3)
        statements = [self._rng.choice(kinds)(names, depth - 1, in_loop, may_call) for _ in range(count)]

        def simulate(lanes, values, continued):
            for statement in statements:
                lanes = statement(lanes, values, continued)
            return lanes

        return simulate

    def _load(self, names, *_):
        (address, at), (condition, holds) = self._expression(names, WORDS), self._expression(names, 3)
        form = self._rng.choice(["a[{a}]", "*(a + {a})", "({c} ? a[{a}] : 1)", "({c} && a[{a}])"])
        line = self._emit(f"s = s * 3 + {form.format(a=address, c=condition)};")

        def simulate(lanes, values, _):
            loading = [lane for lane in lanes if "{c}" not in form or holds(lane, values)]
            if loading:
                self.requests[line].append({lane % WAVE: 4 * at(lane, values) for lane in loading})
            return lanes

        return simulate

    def _if(self, names, *context):
        condition, holds = self._expression(names, self._rng.randint(2, 4))
        self._emit(f"if ({condition}) {{")
        first = self._block(names, *context)
        self._emit("} else {")
        second = self._block(names, *context)
        self._emit("}")

        def simulate(lanes, values, continued):
            taken = {lane for lane in lanes if holds(lane, values)}
            return first(taken, values, continued) | second(lanes - taken, values, continued)

        return simulate

    def _switch(self, names, depth, _, may_call):
        value, way = self._expression(names, 4)
        self._emit(f"switch ({value}) {{ case 0:")
        first = self._block(names, depth, False, may_call)
        self._emit("case 2:")
        second = self._block(names, depth, False, may_call)
        self._emit("}")

        def simulate(lanes, values, continued):
            falling = first({lane for lane in lanes if way(lane, values) == 0}, values, continued)
            second(falling | {lane for lane in lanes if way(lane, values) == 2}, values, continued)
            return lanes

        return simulate

    def _loop(self, names, depth, _, may_call):
        name, (bound, times) = f"j{len(self._lines)}", self._expression(names, 4)
        if self._rng.random() < 0.4:
            bound, times = "2", lambda *_: 2
        opening, closing = self._rng.choice(
            [
                ("for (uint {j} = 0; {j} <= {n}; {j}++) {{", "}}"),
                ("{{ uint {j} = -1; while (++{j} <= {n}) {{", "}} }}"),
                ("{{ uint {j} = 0; do {{", "}} while (++{j} <= {n}); }}"),
                ("for (uint {j} = 0;; {j}++) {{ if ({j} > {n}) break;", "}}"),
            ]
        )
        self._emit(opening.format(j=name, n=bound))
        body = self._block([*names, name], depth, True, may_call)
        self._emit(closing.format(j=name, n=bound))

        def simulate(lanes, values, _):
            looping = lanes
            for iteration in range(4):
                continued, looping = set(), {lane for lane in looping if iteration <= times(lane, values)}
                looping = body(looping, values | {name: iteration}, continued) | continued
            return lanes

        return simulate

    def _jump(self, names, *_):
        (condition, holds), word = self._expression(names, 3), self._rng.choice(["break", "continue"])
        self._emit(f"if (!({condition})) {word};")

        def simulate(lanes, values, continued):
            staying = {lane for lane in lanes if holds(lane, values)}
            continued.update(lanes - staying if word == "continue" else ())
            return staying

        return simulate

    def _call(self, names, *_):
        argument = self._rng.choice([*names, "5"])
        self._emit(f"helper(a, i, {argument}, &s);")
        return lambda lanes, values, _: self._helper(lanes, {"j0": values.get(argument, 5)}, set())
