"""The work of `clprof try`, apart from its options so that it can load while the workers start."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pyanalysis import architectures
from pyanalysis.analysis.profiles import profile_of
from pyanalysis.cli import _replaying
from pyanalysis.compare.variants import Entry, VariantComparison, speed_up, spread
from pyanalysis.device.request import Variant
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.experiment.check import Tolerance
from pyanalysis.experiment.trial import Result, Trial
from pyanalysis.experiment.unused_defines import idle_definitions
from pyanalysis.rebuild.edits import Edit
from pyanalysis.replay.session import verify_snapshots
from pyanalysis.report.json import plain
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.text import variants as text
from pyanalysis.sections.section import Modelling
from pyanalysis.text import printable
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.launches import Size
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import remember_binary_sources, sources_of
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import BuildFailed, ReplayFailed

_MAX_LOG_LINES = 30


def run(args: argparse.Namespace, worker: Worker, helper: Worker) -> int:
    if args.arch is not None:
        architectures.by_name(args.arch)
    # Counters take seconds to set up, so an experiment reads them only on request.
    counters = None if args.sections else "none"
    settings = _replaying.settings(
        args.sections,
        counters,
        device=args.device,
        time_limit_s=args.time_limit,
        instrument=not args.no_instrument,
    )
    edit, trace = _edit(args), TraceReader(args.trace)
    candidate = _replaying.chosen_launch(trace, args)
    checkpoint = candidate.checkpoint
    _check_local_size(args.local_size, checkpoint)
    tolerance = Tolerance(args.rtol, args.atol)
    with TemporaryDirectory(prefix="clprof-try-") as scratch:
        running = Trial(candidate, settings, tolerance, Path(scratch), worker, helper)
        remember_binary_sources(trace.path)
        verify_snapshots(trace, [checkpoint])
        results = _results(running, edit, args.local_size)
        comparison = _comparison(checkpoint, results, args.arch)
    if args.format == "json":
        print(json.dumps(plain(comparison), indent=1))
    else:
        text.write(comparison, sys.stdout, _next_step(trace, checkpoint, args, comparison.variants[0]))
    return 0 if all(one.check.is_right for one in results[1:]) else 1


def _edit(args: argparse.Namespace) -> Edit:
    if args.replace_options and args.options is None:
        raise UsageError("--replace-options needs --options.")
    if args.source is None:
        return Edit(options=args.options, replace_options=args.replace_options)
    return Edit(((args.source.absolute(), args.source.read_bytes()),), args.options, args.replace_options)


def _check_local_size(size: Size | str | None, checkpoint: Checkpoint) -> None:
    global_size = checkpoint.shape.global_size
    if isinstance(size, tuple) and len(size) != len(global_size):
        raise UsageError(
            f"the launch's range is {_replaying.sizes(global_size)}, so --local-size needs as many numbers."
        )


def _results(running: Trial, edit: Edit, size: Size | str | None) -> list[Result]:
    try:
        sizes: Sequence[Size | None] = running.legal_sizes(edit) if isinstance(size, str) else [size]
        original, *results = running.run([Variant(edit, one) for one in sizes])
    except BuildFailed as error:
        name = str(edit.source_path or "")
        for line in error.log_naming(name).splitlines()[:_MAX_LOG_LINES]:
            print(printable(line), file=sys.stderr)
        raise ClprofError("the program did not build." if error.log.strip() else f"{error}.") from None
    except ReplayFailed as error:
        raise ClprofError(f"the launch cannot be tried: {error}.") from None
    launched = [one for one in results if one.check.output != "rejected"]
    if not launched:
        raise ClprofError(f"{results[0].check.reason}. `--local-size all` tries the legal sizes.")
    return [original, *launched]


def _label(variant: Variant) -> str:
    edit = variant.edit
    options = None if edit.options is None else edit.options or "no options"
    size = _replaying.sizes(variant.local_size or ())
    return (
        " ".join(filter(None, [edit.source_path.name if edit.source_path else None, options, size]))
        or "unchanged"
    )


def _entry(label: str, result: Result, checkpoint: Checkpoint, arch: str | None) -> Entry:
    local_size = result.variant.local_size or checkpoint.shape.local_size
    entry = Entry(label, local_size, result.check.output, result.check.reason, spread(result.times_ns))
    if result.measured is None:
        return entry
    found = profile_of(result.measured, Modelling(arch))
    return replace(
        entry,
        throughput=found.throughput,
        coalescing=found.coalescing,
        occupancy=found.occupancy,
        figures=found.figures,
    )


def _comparison(checkpoint: Checkpoint, results: list[Result], arch: str | None) -> VariantComparison:
    original, variants = _entry("original", results[0], checkpoint, arch), []
    for result in results[1:]:
        entry = _entry(_label(result.variant), result, checkpoint, arch)
        if not result.check.is_right:
            entry = replace(entry, time=None)
        elif original.time and entry.time:
            ratio, is_significant = speed_up(original.time, entry.time)
            entry = replace(entry, speed_up=ratio, is_significant=is_significant)
        variants.append(entry)
    variants.sort(key=lambda one: (one.output in ("wrong", "failed"), -(one.speed_up or 0)))
    measured = results[0].measured
    return VariantComparison(
        kernel=checkpoint.kernel.name,
        kernel_id=checkpoint.kernel.id,
        launch_index=checkpoint.launch_index,
        global_size=checkpoint.shape.global_size,
        device=measured.status().device if measured else None,
        original=original,
        variants=tuple(variants),
        notes=tuple(_notes(checkpoint, results[0], results[1].variant.edit)),
    )


def _notes(checkpoint: Checkpoint, original: Result, edit: Edit) -> Iterator[str]:
    build = checkpoint.kernel.build
    if edit.options and build and (sources := sources_of(checkpoint.process, build)):
        yield from idle_definitions(sources, edit, checkpoint.kernel.name)
    if not original.check.is_right:
        yield "The original does not give the application's output either, so this needs a tolerance."
    if not checkpoint.changes_memory:
        yield "This launch leaves its memory as it found it, so a matching output proves little."


def _next_step(trace: TraceReader, checkpoint: Checkpoint, args: argparse.Namespace, best: Entry) -> str:
    commands = Commands(trace.path, tuple(checkpoint.process.command), args.arch)
    name = checkpoint.kernel.name
    words = list(_repeated_options(args))
    if best.output in ("wrong", "failed"):
        size = _replaying.sizes(args.local_size) if isinstance(args.local_size, tuple) else args.local_size
        return commands.on_trace("try", *words, *(["--local-size", size] if size else []), kernel=name)
    if args.local_size is None:
        return commands.on_trace("try", *words, "--local-size", "all", kernel=name)
    return commands.run(name)


def _repeated_options(args: argparse.Namespace) -> Iterator[str]:
    """All but the local size."""
    for name in ("launch_index", "source", "options", "device", "arch", "time_limit", "sections"):
        if (value := getattr(args, name)) is not None:
            yield f"--{name.replace('_', '-')}={value}"
    yield from (f"--{name}={value:g}" for name in ("rtol", "atol") if (value := getattr(args, name)))
    if args.replace_options:
        yield "--replace-options"
