"""The kinds of command. It loads without pyarrow."""

TRANSFER_KINDS = (
    *("host-to-device", "device-to-host", "device-to-device", "host-to-host"),
    *("fill", "map", "unmap", "migrate"),
)
COMMAND_KINDS = ("launch", *TRANSFER_KINDS, "command-buffer", "marker", "other")
LAUNCH_FUNCTIONS = ("clEnqueueNDRangeKernel", "clEnqueueTask")


def is_work(kind: str) -> bool:
    """Whether its time counts as device time. A marker only waits for other commands."""
    return kind != "marker"
