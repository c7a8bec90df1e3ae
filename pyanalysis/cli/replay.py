"""Run a trace's checkpointed launches again, to measure them and check their output.

This runs the code in the trace, so replay only traces that you trust. It exits with 1 if every launch
that it tried failed.
"""

import argparse
import sys
from collections.abc import Iterator
from statistics import median

from pyanalysis.cli import _damage, _options, _replay_options, _replaying
from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError
from pyanalysis.replay import jobs, load
from pyanalysis.replay.session import Replayed, replay_trace
from pyanalysis.report.suggestions import Commands
from pyanalysis.sections.counters.analysis import counter_notes, raw_counters
from pyanalysis.text import count, duration, printable
from pyanalysis.trace.results import TIMING, SectionStatus
from pyanalysis.worker.client import Worker


def configure(parser: argparse.ArgumentParser) -> None:
    _options.add_trace(parser)
    which = parser.add_mutually_exclusive_group()
    _options.add_kernel(which)
    which.add_argument(
        "--all", action="store_true", help="every checkpoint (default: the ten hottest kernels)"
    )
    _replay_options.add_settings(parser)
    _options.add_counters(parser)
    parser.add_argument("--list-counters", action="store_true", help="list the device's hardware counters")


def execute(args: argparse.Namespace) -> int:
    if args.list_counters:
        return _list_counters(args.device)
    settings = _replaying.settings_of(args, args.counters)
    with _damage.opened(args.trace) as trace:
        replayed = replay_trace(trace, settings, args.kernel, args.all, _replaying.show_ready)
        if not replayed:
            raise _replaying.nothing_to_replay(trace, args.kernel)
        for one in replayed:
            print("\n".join(map(printable, _lines(one))))
        counted = (
            one.checkpoint for one in replayed if "counters" in one.statuses and "counters" not in one.kept
        )
        for note in dict.fromkeys(note for one in counted for note in counter_notes(one.replay)):
            print(printable(note))
        tried = [one for one in replayed if _main_status(one).status != "skipped"]
        if tried and all(_has_failed(one, settings) for one in tried):
            sys.stdout.flush()
            raise ClprofError("every launch that was tried failed, for the reasons above.")
        print(printable(f"Next: {Commands(trace.path, ()).on_trace('report')}"))
        return 0


def _list_counters(device: str | None) -> int:
    with Worker(load) as worker:
        counters = worker.call(jobs.list_counters, device)
    for counter in counters:
        print(printable(f"{counter.name:<60} {counter.description}"))
    print("Next: clprof replay --counters basic,NAME,...")
    return 0


def _main_status(replayed: Replayed) -> SectionStatus:
    return replayed.statuses.get(TIMING) or next(iter(replayed.statuses.values()))


def _has_failed(replayed: Replayed, settings: Settings) -> bool:
    """Whether it could not be run, or none of the sections that were asked for got results."""
    asked = [one for name, one in replayed.statuses.items() if name in (settings.sections or ())]
    is_broken = TIMING in replayed.statuses and replayed.statuses[TIMING].status == "failed"
    return is_broken or all(one.status == "failed" for one in asked)


def _lines(replayed: Replayed) -> Iterator[str]:
    checkpoint, main = replayed.checkpoint, _main_status(replayed)
    saved = replayed.statuses.keys() - set(replayed.kept)
    facts = [main.status if main.name == TIMING else f"{main.name} {main.status}"]
    if TIMING in saved and (times_ns := checkpoint.timing_passes_ns()):
        facts.append(duration(median(times_ns)))
    if "counters" in saved and (counters := len(raw_counters(checkpoint.replay))):
        facts.append(count(counters, "hardware counter"))
    place = f" on {main.device}" if main.same_device is False else ""
    yield f"{_replaying.title(checkpoint)}: {', '.join(facts)}{place}"
    if main.reason:
        yield f"  {main.reason}"
    for one in replayed.statuses.values():
        # Most devices lack these, and register counts. That is news only if an earlier replay got them.
        is_lacking = one.name in ("counters", "compiled") and one.status == "skipped"
        is_usual = one.status == "partial" or is_lacking
        is_news = one.name in replayed.kept or not is_usual
        is_repeat = one.reason == main.reason or (one.status == main.status and one.has_results)
        if one.reason and is_news and not is_repeat:
            yield f"  {one.name}: {one.status}: {one.reason}"
    if replayed.kept:
        devices = " and ".join({checkpoint.status(name).device or "another device" for name in replayed.kept})
        yield f"  The trace keeps the earlier results of {', '.join(replayed.kept)}, from {devices}."
