"""`make bench`: what recording costs, and then, if given no options, what large reports and replay cost.

Each benchmark here also runs by itself, as `python -m benchmarks.NAME`.
"""

import sys

from benchmarks import time_to_answer
from benchmarks.overhead import __main__ as overhead
from benchmarks.scale import __main__ as scale
from benchmarks.sections import __main__ as sections

overhead.main()
if not sys.argv[1:]:
    print()
    scale.main()
    print()
    time_to_answer.main()
    print()
    sys.exit(sections.main())
