"""The one thing that holds a launch back most, as far as measurements show it."""

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Bottleneck
from pyanalysis.sections.samples.bottleneck import cpu, gpu, totals
from pyanalysis.trace.kernels import Device


def find(profile: Profile, device: Device | None) -> Bottleneck | None:
    """None for a launch that was not replayed."""
    if not profile.is_replayed:
        return None
    if profile.sampling is None:
        return totals.without_samples(profile)
    if profile.sampling.method == "pc-sampling":
        return gpu.find(profile, profile.sampling)
    return cpu.find(profile, profile.sampling, device)
