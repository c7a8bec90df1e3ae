"""The work of `clprof tune`, and of the experiments at the end of `clprof run`."""

import argparse
import json
import shlex
import sys
from collections.abc import Generator, Sequence
from contextlib import closing

from pyanalysis import atomic
from pyanalysis.analysis.analyser import Analyser
from pyanalysis.analysis.trace import Analysis, analyse
from pyanalysis.cli import _damage, _replaying
from pyanalysis.cli._output import say
from pyanalysis.device.request import Settings
from pyanalysis.errors import UsageError
from pyanalysis.experiment.check import Tolerance
from pyanalysis.report.json import plain
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.tuning import folder, text
from pyanalysis.report.tuning.model import tuning_of
from pyanalysis.sections.section import Modelling
from pyanalysis.text import count, times
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage import runs
from pyanalysis.trace.storage.folder import make_private, own
from pyanalysis.tuning import session, store
from pyanalysis.tuning.result import TunedKernel
from pyanalysis.tuning.space.definition import Space
from pyanalysis.tuning.space.expressions import Expression
from pyanalysis.tuning.subject import Subject, subjects
from pyanalysis.tuning.tuner import Plan


def run(args: argparse.Namespace) -> int:
    plan = Plan(Settings(args.device, args.time_limit), Tolerance(args.rtol, args.atol), _space(args))
    with _damage.opened(args.trace) as trace:
        analysis = analyse(Analyser(trace), Modelling())
        if not (chosen := subjects(trace, analysis, args.kernel)):
            raise _replaying.nothing_to_replay(trace, args.kernel)
        if plan.space and not args.kernel:
            chosen = chosen[:1]
        if args.output:
            args.output.mkdir(parents=True, exist_ok=True)
        patches, results = args.output or store.patches_folder(trace.path), []
        try:
            with closing(_tuned(trace, analysis, chosen, plan, args.time)) as tuned:
                for result in tuned:
                    results.append(result)
                    if args.output:
                        folder.write(tuning_of(results, analysis, patches), trace, patches)
                    if args.format == "text":
                        text.write_kernel(store.in_folder(result, patches), sys.stdout)
        except KeyboardInterrupt:
            say(f"what was measured is kept in {shlex.quote(str(trace.path))}.")
            raise
        tuning = tuning_of(results, analysis, patches)
        if args.format == "json":
            print(json.dumps(plain(tuning), indent=1))
        else:
            application = tuple(
                next((one.command for one in runs.read(trace.path)), trace.processes[0].command)
            )
            text.write_total(tuning, sys.stdout, Commands(trace.path, application).replacing(patches))
        if left := len(chosen) - len(results):
            say(f"--time ran out before {count(left, 'kernel')}; the next is {chosen[-left].figures.name}.")
        return 0 if any(one.speed_up for one in results) else 1


def tune_after_run(analyser: Analyser, seconds: float) -> None:
    """Try the most promising experiments, for the report to tell of."""
    trace, analysis = analyser.trace, analyse(analyser, Modelling())
    replayed = {one.kernel_id for one in analysis.profiles if one.is_replayed}
    chosen = [one for one in subjects(trace, analysis, None) if one.figures.id in replayed]
    if chosen := session.affordable(chosen, analysis, seconds):
        list(_tuned(trace, analysis, chosen, Plan(), seconds))


def _tuned(
    trace: TraceReader, analysis: Analysis, chosen: Sequence[Subject], plan: Plan, seconds: float | None
) -> Generator[TunedKernel, None, None]:
    """The trace's own folder of patches follows each result."""
    patches, earlier = store.patches_folder(trace.path), {one.kernel_id: one for one in store.load(trace)}
    with closing(session.tune(trace, analysis, chosen, plan, seconds)) as results:
        for result in results:
            if kept := store.hottest_first(store.load(trace), analysis):
                now = next((one for one in kept if one.kernel_id == result.kernel_id), None)
                if now and (before := earlier.get(now.kernel_id)) and before.outdoes(now):
                    _set_aside(trace, analysis, before)
                with atomic.replacing_folder(patches) as draft:
                    folder.write(tuning_of(kept, analysis, patches), trace, draft)
            yield result


def _set_aside(trace: TraceReader, analysis: Analysis, result: TunedKernel) -> None:
    aside = store.earlier_folder(trace.path, result)
    own(make_private(aside.parent))
    with atomic.replacing_folder(aside) as draft:
        folder.write(tuning_of([result], analysis, aside), trace, draft)
    say(
        f"the report now has this result for {result.kernel}. The earlier one, {times(result.speed_up)}, "
        f"gained more, and its files are kept in {shlex.quote(str(aside))}."
    )


def _space(args: argparse.Namespace) -> Space | None:
    names = [name for name, _ in args.parameters]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"-D {twice[0]} is given twice. Give all its values at once: -D {twice[0]}=8,16,32.")
    space = Space(
        tuple(args.parameters),
        tuple(map(Expression, args.where)),
        None if args.local_size is None else Expression(args.local_size),
        None if args.global_size is None else Expression(args.global_size),
        tuple((index, Expression(size)) for index, size in args.local_bytes),
    )
    return space if space.parameters or space.expressions else None
