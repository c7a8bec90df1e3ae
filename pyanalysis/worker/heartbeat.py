"""The worker's line to the process that watches it."""

from multiprocessing.connection import Connection

from pyanalysis.worker.client import BUILD_LIMIT_S, Stage

_connections: list[Connection] = []


def connect(descriptor: int) -> Connection:
    _connections.append(Connection(descriptor))
    return _connections[0]


def stage(what: str, limit_s: float = BUILD_LIMIT_S) -> None:
    """Say what begins now. Unless another stage follows within the limit, the worker is killed."""
    for connection in _connections:
        connection.send(Stage(what, limit_s))
