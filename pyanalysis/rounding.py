"""Sizes that come in whole steps."""


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step
