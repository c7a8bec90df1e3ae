"""`make bench`: what recording costs, and then, if given no options, what a report on a large trace costs.

Each benchmark here also runs by itself, as `python -m benchmarks.NAME`.
"""

import sys

from benchmarks.overhead import __main__ as overhead
from benchmarks.scale import __main__ as scale

overhead.main()
if not sys.argv[1:]:
    print()
    scale.main()
