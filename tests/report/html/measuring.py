"""What a reader would see of a page, measured in the browser."""

from pathlib import Path

WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 390, "height": 844}
_SCRIPT = Path(__file__).with_suffix(".js").read_text()


def dot_targets(page):
    """The id that each dot of the roofline opens, or False if anything covers a part of it."""
    return page.evaluate(f"{_SCRIPT}.dotTargets()")


def assert_fits(page):
    """With everything unfolded, and with its tables scrolled to either end."""
    faults = page.evaluate(f"{_SCRIPT}.faults()")
    assert faults == [], faults
