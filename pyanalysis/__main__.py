"""`python -m pyanalysis` is the `clprof` command."""

import sys

from pyanalysis.cli._main import main

sys.exit(main())
