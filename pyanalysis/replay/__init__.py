"""Choose checkpoints, run the sections' passes on them in a worker, and add the results to the trace."""


def load() -> None:
    """A worker does this while its first job is being prepared."""
    import pyanalysis.sections.accesses.collect  # noqa: F401

    load_drivers()


def load_drivers() -> None:
    """Enough for a worker whose first job is `opening.open_device`."""
    from pyanalysis.device import devices

    devices.available()
