import numpy as np

from pyanalysis.trace.device_time import is_believable

# Start, end, what passed on the host, whether it is a launch, and whether that can be true.
COMMANDS = [
    (5000, 7000, 9000, True, True),
    (5000, 5000, 9000, False, True),
    (5000, 5000, 9000, True, False),
    (7000, 5000, 9000, True, False),
    (0, 7000, 9000, True, False),
    (2, 3, 9000, False, False),
    (5000, 3 * 10**9, 9000, True, False),
    (5000, 3 * 10**9, 4 * 10**9, True, True),
]


def test_one_command_and_an_array_of_commands_are_believed_alike():
    *columns, expected = zip(*COMMANDS, strict=True)
    assert tuple(is_believable(*command[:-1]) for command in COMMANDS) == expected
    assert tuple(is_believable(*map(np.array, columns))) == expected
