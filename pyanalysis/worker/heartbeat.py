"""How the worker tells the process that watches it what it is doing, and how long that may take."""

from dataclasses import dataclass
from multiprocessing.connection import Connection

BUILD_LIMIT_S = 900.0
"""For all but a kernel's run: compilers take minutes over the largest programs."""

watchers: list[Connection] = []
"""Empty outside a worker."""


@dataclass(frozen=True)
class Stage:
    what: str
    """A noun phrase."""
    limit_s: float = BUILD_LIMIT_S


def stage(what: str, limit_s: float = BUILD_LIMIT_S) -> None:
    """Say what begins now. Unless another stage follows within the limit, the worker is killed."""
    for connection in watchers:
        connection.send(Stage(what, limit_s))
