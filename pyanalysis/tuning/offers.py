"""Changes that gain, but round differently: confirmed like the others, and left to the user."""

import math
from collections.abc import Iterable, Iterator

from pyanalysis.experiment.check import Error
from pyanalysis.experiment.gain import gain, is_confirmed
from pyanalysis.transform.change import Change
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.result import Offer
from pyanalysis.tuning.rig import Rig
from pyanalysis.tuning.search import ANY_ERROR

_SMALL_RELATIVE = 1e-3
_FLOAT_STEP = 1e-7
_HEADROOM = 2


def offers(rig: Rig, tuned: Choice, changes: Iterable[Change], seconds: float) -> Iterator[Offer]:
    choices = {change: tuned.plus(change) for change in changes}
    rig.build(list(choices.values()))
    checks = {change: rig.check(choice, ANY_ERROR) for change, choice in choices.items()}
    errors = {change: one.error for change, one in checks.items() if one.is_right and one.error.is_rounding}
    if errors:
        (_, before), *timed = rig.confirm(
            [tuned, *(choices[change] for change in errors)], seconds, ANY_ERROR, may_pin=False
        )
        for (change, error), (check, after) in zip(errors.items(), timed, strict=True):
            if check.is_right and is_confirmed(before, after):
                yield Offer(
                    change.id,
                    change.description,
                    gain(before, after) or 1,
                    change.cause,
                    error,
                    _allowing(error),
                )


def _allowing(error: Error) -> str:
    """Values near zero make a relative error large, and an absolute tolerance then says more."""
    flag, value = (
        ("--rtol", error.relative) if error.relative <= _SMALL_RELATIVE else ("--atol", error.absolute)
    )
    return f"{flag} 1e{math.ceil(math.log10((value or _FLOAT_STEP) * _HEADROOM))}"
