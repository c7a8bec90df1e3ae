"""Install the layer for programs that cannot be started through clprof.

Every OpenCL program on the machine then loads the layer, which stays idle unless CLPROF_OUTPUT is set.
"""

import argparse
import os
from pathlib import Path

from pyanalysis.record import registration
from pyanalysis.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vendors",
        metavar="DIR",
        type=Path,
        default=registration.default_folder(os.environ),
        help="the loaders' folder of drivers (default: OCL_ICD_VENDORS, else /etc/OpenCL/vendors)",
    )


def execute(args: argparse.Namespace) -> int:
    entry = registration.register(args.vendors)
    print(f"Wrote {printable(str(entry))}. A program now records if it starts with CLPROF_OUTPUT=DIR.")
    print("To undo this: clprof unregister")
    return 0
