"""`make bench`: what recording costs. The other scripts here are run one by one."""

from benchmarks.overhead.__main__ import main

main()
