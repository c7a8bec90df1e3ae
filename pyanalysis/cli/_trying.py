"""The work of `clprof try`, apart from its options so that it can load while the workers start."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from pyanalysis import architectures
from pyanalysis.analysis.profiles import profile_of
from pyanalysis.cli import _damage, _replaying
from pyanalysis.cli._output import say
from pyanalysis.compare.variants import Entry, VariantComparison, spread
from pyanalysis.device.request import Variant
from pyanalysis.errors import ClprofError, UsageError
from pyanalysis.experiment.arguments import values_of
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.experiment.gain import is_faster
from pyanalysis.experiment.trial import Result, Trial
from pyanalysis.experiment.unused_defines import idle_definitions
from pyanalysis.rebuild.edits import Edit, replaced_texts
from pyanalysis.replay.session import verify_snapshots
from pyanalysis.report.json import plain
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.text import variants as text
from pyanalysis.sections.section import Modelling
from pyanalysis.text import printable
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import Sources, remember_binary_sources, sources_of
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import BuildFailed, ReplayFailed

_MAX_LOG_LINES = 30


def run(args: argparse.Namespace, worker: Worker, helper: Worker) -> int:
    if args.arch is not None:
        architectures.by_name(args.arch)
    # Counters take seconds to set up, so an experiment reads them only on request.
    counters = None if args.sections else "none"
    settings = _replaying.settings_of(args, counters)
    with _damage.opened(args.trace) as trace:
        candidate = _replaying.chosen_launch(trace, args)
        checkpoint = candidate.checkpoint
        _check_sizes(args, checkpoint)
        remember_binary_sources(trace.path)
        edits = _edits(args, checkpoint)
        tolerance = Tolerance(args.rtol, args.atol)
        with TemporaryDirectory(prefix="clprof-try-") as scratch:
            running = Trial(candidate, settings, tolerance, Path(scratch), worker, helper)
            verify_snapshots(trace, [checkpoint])
            results = _results(running, edits, args, checkpoint)
            comparison = _comparison(checkpoint, results, args)
        if args.format == "json":
            print(json.dumps(plain(comparison), indent=1))
        else:
            text.write(comparison, sys.stdout, _next_step(trace, checkpoint, args, comparison.variants[0]))
        return 0 if all(one.check.is_right for one in results[1:]) else 1


def _edits(args: argparse.Namespace, checkpoint: Checkpoint) -> list[Edit]:
    """Files that take the place of one text are alternatives, and each goes with those of the other texts."""
    if args.replace_options and args.options is None:
        raise UsageError("--replace-options needs --options.")
    sources = _sources(checkpoint) if len(args.source) > 1 else None
    alternatives: dict[object, list[tuple[Path, bytes]]] = {}
    for path in dict.fromkeys(one.absolute() for one in args.source):
        text = replaced_texts(sources.units, path, checkpoint.kernel.name)[0] if sources else None
        alternatives.setdefault(text, []).append((path, _as_typed(path, args).read_bytes()))
    return [Edit(files, args.options, args.replace_options) for files in product(*alternatives.values())]


def _sources(checkpoint: Checkpoint) -> Sources | None:
    build = checkpoint.kernel.build
    return sources_of(checkpoint.process, build) if build else None


def _as_typed(path: Path, args: argparse.Namespace) -> Path:
    typed: Path = next(one for one in args.source if one.absolute() == path)
    return typed


def _check_sizes(args: argparse.Namespace, checkpoint: Checkpoint) -> None:
    recorded = checkpoint.shape.global_size
    for flag, size in (("--local-size", args.local_size), ("--global-size", args.global_size)):
        if isinstance(size, tuple) and len(size) != len(recorded):
            raise UsageError(
                f"the launch's range is {_replaying.sizes(recorded)}, so {flag} needs as many numbers."
            )


def _results(
    running: Trial, edits: Sequence[Edit], args: argparse.Namespace, checkpoint: Checkpoint
) -> list[Result]:
    try:
        # One that does not build must not cost the others their trial.
        unbuilt = [one for one in edits if (len(edits) > 1 or args.arg) and not _builds(running, one)]
        if len(unbuilt) == len(edits):
            raise ClprofError("the program did not build.")
        built = (one for one in edits if one not in unbuilt)
        original, *results = running.run(
            [one for edit in built for one in _variants(running, edit, args, checkpoint)]
        )
    except BuildFailed as error:
        _show_log(error, edits[0])
        raise ClprofError("the program did not build." if error.log.strip() else f"{error}.") from None
    except ReplayFailed as error:
        raise ClprofError(f"the launch cannot be tried: {error}.") from None
    if all(one.check.output == "rejected" for one in results):
        raise ClprofError(f"{results[0].check.reason}. `--local-size all` tries the legal sizes.")
    launched = [one for one in results if one.check.output != "rejected" or args.local_size != "all"]
    failed = (Result(Variant(one), Check("failed", "it did not build")) for one in unbuilt)
    return [original, *launched, *failed]


def _builds(running: Trial, edit: Edit) -> bool:
    try:
        running.build(edit)
    except BuildFailed as error:
        _show_log(error, edit)
        if not error.log.strip():
            say(f"{error}.")
        return False
    return True


def _show_log(error: BuildFailed, edit: Edit) -> None:
    """An include has its own name in the log. The source has the driver's."""
    name = next((str(path) for path, _ in edit.sources if f"{path.name}:" not in error.log), "")
    for line in error.log_naming(name).splitlines()[:_MAX_LOG_LINES]:
        print(printable(line), file=sys.stderr)


def _variants(running: Trial, edit: Edit, args: argparse.Namespace, checkpoint: Checkpoint) -> list[Variant]:
    arguments = values_of(args.arg, running.parameters(edit), checkpoint.arguments) if args.arg else ()
    variant = Variant(edit, None, args.global_size, arguments)
    sizes = running.legal_sizes(variant) if isinstance(args.local_size, str) else [args.local_size]
    return [replace(variant, local_size=one) for one in sizes]


def _label(variant: Variant, args: argparse.Namespace) -> str:
    edit, names = variant.edit, [path.name for path in {one.absolute() for one in args.source}]
    words = [
        *(
            path.name if names.count(path.name) == 1 else str(_as_typed(path, args))
            for path, _ in edit.sources
        ),
        None if edit.options is None else edit.options or "no options",
        variant.global_size and f"range {_replaying.sizes(variant.global_size)}",
        variant.local_size and "in " * bool(variant.global_size) + _replaying.sizes(variant.local_size),
        *("=".join(one) for one in args.arg if variant.arguments),
    ]
    return " ".join(word for word in words if word) or "unchanged"


def _entry(label: str, result: Result, checkpoint: Checkpoint, arch: str | None) -> Entry:
    shape, check = result.variant.applied(checkpoint).shape, result.check
    entry = Entry(
        label,
        shape.local_size,
        check.output,
        check.reason,
        spread(result.times_ns),
        global_size=shape.global_size,
        sources=tuple(str(path) for path, _ in result.variant.edit.sources),
    )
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


def _comparison(checkpoint: Checkpoint, results: list[Result], args: argparse.Namespace) -> VariantComparison:
    arch = args.arch
    original, variants = _entry("original", results[0], checkpoint, arch), []
    for result in results[1:]:
        entry = _entry(_label(result.variant, args), result, checkpoint, arch)
        if not result.check.is_right:
            entry = replace(entry, time=None)
        elif original.time and entry.time:
            before, after = results[0].times_ns, result.times_ns
            entry = replace(
                entry,
                speed_up=original.time.median_ns / entry.time.median_ns,
                is_significant=is_faster(before, after) or is_faster(after, before),
            )
        variants.append(entry)
    variants.sort(key=lambda one: (not one.is_right, -(one.speed_up or 0)))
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
    if edit.options and (sources := _sources(checkpoint)):
        yield from idle_definitions(sources, edit, checkpoint.kernel.name)
    if not original.check.is_right:
        yield "The original does not give the application's output either, so this needs a tolerance."
    if not checkpoint.changes_memory:
        yield "This launch leaves its memory as it found it, so a matching output proves little."


def _next_step(trace: TraceReader, checkpoint: Checkpoint, args: argparse.Namespace, best: Entry) -> str:
    commands = Commands(trace.path, tuple(checkpoint.process.command), args.arch)
    name = checkpoint.kernel.name
    words = list(_repeated_options(args))
    if not best.is_right:
        size = _replaying.sizes(args.local_size) if isinstance(args.local_size, tuple) else args.local_size
        return commands.on_trace("try", *words, *(["--local-size", size] if size else []), kernel=name)
    if args.local_size is None:
        return commands.on_trace("try", *words, "--local-size", "all", kernel=name)
    return commands.run(name)


def _repeated_options(args: argparse.Namespace) -> Iterator[str]:
    """All but the local size."""
    yield from (f"--source={path}" for path in args.source)
    yield from (f"--arg={name}={value}" for name, value in args.arg)
    if args.global_size:
        yield f"--global-size={_replaying.sizes(args.global_size)}"
    for name in ("launch_index", "options", "device", "arch", "time_limit", "sections"):
        if (value := getattr(args, name)) is not None:
            yield f"--{name.replace('_', '-')}={value}"
    yield from (f"--{name}={value:g}" for name in ("rtol", "atol") if (value := getattr(args, name)))
    if args.replace_options:
        yield "--replace-options"
