"""The kernel's time as the application built it, and whether its output is the application's."""

from pyanalysis.sections.section import Section
from pyanalysis.sections.timing import collect, figures
from pyanalysis.trace.results import TIMING

SECTION = Section(
    TIMING, collect.collect, analyse=figures.analyse, figures=figures.FIGURES, remarks=figures.remarks
)
