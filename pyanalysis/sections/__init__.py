"""One folder for each subject of a kernel's profile, with its pass, tables, figures and findings."""

from pyanalysis.sections import accesses, compiled, counters, occupancy, roofline, samples, timing
from pyanalysis.trace.schema.check import CHECK_TABLES
from pyanalysis.trace.schema.replay import REPLAY_TABLES

SECTIONS = (
    # This is first since it needs no launch, and it chooses the architecture that the others model.
    occupancy.SECTION,
    timing.SECTION,
    accesses.SECTION,
    compiled.SECTION,
    counters.SECTION,
    roofline.SECTION,
    samples.SECTION,
)
"""In the order in which their passes run and their tables are analysed."""

BY_NAME = {section.name: section for section in SECTIONS}
FIGURES = {key: figure for section in SECTIONS for key, figure in section.figures.items()}
TABLES = {
    table.name: table
    for table in (*REPLAY_TABLES, *CHECK_TABLES, *(one for section in SECTIONS for one in section.tables))
}
"""All that a checkpoint's replay folder can hold."""
