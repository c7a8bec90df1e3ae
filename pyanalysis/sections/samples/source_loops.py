"""Where the loops of an OpenCL C file begin and end, from its text alone."""

import re
from functools import lru_cache

_TOKEN = re.compile(
    r"""(?P<skipped>//(?:\\\n|[^\n])*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|^[ \t]*\#[ \t]*(?P<directive>\w*)(?:\\\n|/\*.*?\*/|[^\n])*"
    r"|\w+|[(){};]",
    re.DOTALL | re.MULTILINE,
)
_CLOSERS = {"(": ")", "{": "}"}
_Token = tuple[str, int]


def _is_balanced(tokens: list[_Token]) -> bool:
    words = [word for word, _ in tokens]
    return all(words.count(opener) == words.count(closer) for opener, closer in _CLOSERS.items())


def _tokens(text: str) -> list[_Token]:
    """Words and brackets, with their lines.

    Where the branches of an `#if` each open or close a block, as with two headers for one loop, only the
    first is kept.
    """
    tokens: list[_Token] = []
    branch_starts: list[list[int]] = []
    line, position = 1, 0
    for found in _TOKEN.finditer(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        if (directive := found["directive"]) is None:
            if not found["skipped"]:
                tokens.append((found[0], line))
        elif directive.startswith("if"):
            branch_starts.append([len(tokens)])
        elif directive.startswith("el") and branch_starts:
            branch_starts[-1].append(len(tokens))
        elif directive == "endif" and branch_starts:
            first, *later = branch_starts.pop()
            if later and not _is_balanced(tokens[first : later[0]]):
                del tokens[later[0] :]
    return tokens


def _statement_ends(words: list[str]) -> list[int]:
    """For each token, the index after the statement that would begin there."""
    size = len(words)
    after_group, opened = list(range(1, size + 1)), []
    for index, word in enumerate(words):
        if word in _CLOSERS:
            opened.append(index)
            after_group[index] = size
        elif opened and word == _CLOSERS[words[opened[-1]]]:
            after_group[opened.pop()] = index + 1
    after_group += [size, size]
    ends = [size] * (size + 2)
    # Going backwards, all that a statement contains is known already.
    for index, word in reversed(list(enumerate(words))):
        if word in ("{", ";"):
            ends[index] = after_group[index]
        elif word == "}":
            ends[index] = index
        elif word in ("for", "while", "switch", "if"):
            end = ends[after_group[index + 1]]
            ends[index] = ends[end + 1] if word == "if" and words[end : end + 1] == ["else"] else end
        elif word == "do":
            ends[index] = ends[ends[index + 1]]
        else:
            ends[index] = ends[after_group[index]]
    return ends


@lru_cache(maxsize=32)
def loops_in(text: str) -> tuple[tuple[int, int], ...]:
    """The first and the last line of each loop. One that a macro makes is not seen."""
    tokens = _tokens(text)
    ends = _statement_ends([word for word, _ in tokens])
    tails = {ends[index + 1] for index, (word, _) in enumerate(tokens) if word == "do"}
    return tuple(
        (line, tokens[ends[index] - 1][1])
        for index, (word, line) in enumerate(tokens)
        if word in ("for", "do") or (word == "while" and index not in tails)
    )
