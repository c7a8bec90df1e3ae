"""The report as one page that needs no network. The template escapes every value; scripts set only text."""

import base64
import hashlib
import math
import shlex
from functools import cache
from importlib.resources import files
from typing import TextIO

import jinja2
from markupsafe import Markup

from pyanalysis import text
from pyanalysis.profile.source_lines import has_listing
from pyanalysis.report import device_memory, figures, heat, ranks, wording
from pyanalysis.report.html import (
    charts,
    contents,
    glossary,
    listing,
    memory_chart,
    missing,
    packing,
    roofline,
    tiles,
)
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.tuning import wording as tuning
from pyanalysis.trace.reader import TraceReader

_MAX_BYTES = 14_500_000
_MIN_TIMELINE_BYTES = 2_000_000
_STYLES = ("page.css", "figures.css", "heat.css")
_SCRIPTS = ("page.js", "history.js", "spans.js", "painter.js", "timeline.js")


def write(report: Report, stream: TextIO) -> None:
    """The timeline and the build logs are read from the report's trace."""
    trace = TraceReader(report.trace)
    shown, timeline = contents.choose(report, trace), packing.pack(trace, report)
    page = _page(report, shown, timeline)
    if timeline and len(page) > _MAX_BYTES:
        room = _MAX_BYTES - (len(page) - len(timeline.data))
        page = _page(report, shown, packing.pack(trace, report, max(room * 3 // 4, _MIN_TIMELINE_BYTES)))
    stream.write(page)


def _page(report: Report, shown: contents.Contents, timeline: packing.Packed | None) -> str:
    script, template = _static(_SCRIPTS), _environment().get_template("page.html")
    page = template.render(
        report=report,
        shown=shown,
        timeline=timeline,
        commands=Commands(report.trace, report.command, report.arch),
        style=Markup(_static(_STYLES)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Character references, so that the page is right whatever the stream's encoding.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _static(names: tuple[str, ...]) -> str:
    return "\n".join((files(__name__) / "static" / name).read_text("ascii") for name in names)


def _visible(value: object) -> object:
    """Escaping leaves control characters, and those that reverse the direction of text, as they are."""
    if isinstance(value, float):
        return f"{value:.5g}"
    return value if isinstance(value, Markup) else text.printable(str(value))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        **glossary.UNITS,
        "shell": shlex.join,
        "product": math.prod,
        "label": contents.label,
    }
    environment.globals |= {
        "terms": glossary.TERMS,
        "origins": glossary.ORIGINS,
        "units": glossary.UNITS,
        "charts": charts,
        "roofline": roofline,
        "missing": missing,
        "memory_chart": memory_chart,
        "device_memory": device_memory,
        "contents": contents,
        "listing": listing,
        "tiles": tiles,
        "wording": wording,
        "tuning": tuning,
        "times": text.times,
        "figures": figures,
        "heat": heat,
        "has_listing": has_listing,
        "share": text.share,
        "measures": ranks.MEASURES,
        "place": text.place,
        "count": text.count,
        "signal_name": text.signal_name,
    }
    return environment
