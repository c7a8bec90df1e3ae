"""Remove what `clprof register` installed."""

import argparse

from pyanalysis.cli.register import configure
from pyanalysis.record import registration
from pyanalysis.text import printable

__all__ = ["configure", "execute"]


def execute(args: argparse.Namespace) -> int:
    outcome = (
        "Removed clprof from" if registration.unregister(args.vendors) else "clprof is not registered in"
    )
    print(f"{outcome} {printable(str(args.vendors))}. To record without it: clprof record -- APP")
    return 0
