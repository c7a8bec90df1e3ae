import pytest

from pyanalysis.architectures import by_device, by_name, choose
from pyanalysis.trace.kernels import Device

CPU, GPU = 2, 4
AMD, INTEL = 0x1002, 0x8086


def gpu(name, vendor_id, **fields):
    return Device(1, name, vendor_id=vendor_id, type=GPU, **fields)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("SM_90", "sm_90"),
        ("sm90", "sm_90"),
        ("sm_90a", "sm_90"),
        ("gfx90a:xnack-", "gfx90a"),
        ("Xe_HPC", "xe-hpc"),
    ],
)
def test_names_are_found_as_people_and_compilers_spell_them(typed, name):
    assert by_name(typed).name == name


@pytest.mark.parametrize(
    ("device", "name"),
    [
        (gpu("NVIDIA H100 80GB HBM3", 0x10DE, nvidia_major=9, nvidia_minor=0), "sm_90"),
        (gpu("NVIDIA GeForce RTX 5090", 0x10DE, nvidia_major=12, nvidia_minor=0), "sm_120"),
        (gpu("gfx90a:sramecc+:xnack-", AMD), "gfx90a"),
        (gpu("Turks", AMD), "turks"),
        (gpu("Capeverde", AMD), "capeverde"),
        (gpu("AMD TURKS (DRM 2.50.0 / 6.1.0, LLVM 15.0.6)", AMD), "turks"),
        (gpu("AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.6, DRM 3.49)", AMD), "navi21"),
        (gpu("AMD Radeon 780M (radeonsi, gfx1103_r1, LLVM 17.0.6)", AMD), "gfx1103"),
        (gpu("gfx803", AMD, amd_board="Radeon RX 580 Series"), "polaris10"),
        (gpu("gfx803", AMD, amd_board="AMD Radeon R9 Fury Series"), "gfx803"),
        (gpu("Intel(R) UHD Graphics 630", INTEL, intel_device_id=0x3E92), "gen9"),
        (gpu("Intel(R) Iris(R) Xe Graphics [0x9a49]", INTEL), "xe-lp"),
        (gpu("Intel(R) Arc(TM) A770 Graphics", INTEL, intel_device_id=0x56A0), "dg2"),
        (gpu("Intel(R) Data Center GPU Max 1550", INTEL, intel_ip_version=0x030F0007), "pvc"),
        (gpu("Intel(R) Arc(TM) B580 Graphics", INTEL, intel_ip_version=0x05004000), "bmg"),
    ],
)
def test_a_gpu_is_recognised_by_what_its_driver_says(device, name):
    choice = choose(None, device)
    assert (choice.architecture.name, choice.basis, choice.note) == (name, "device", None)


@pytest.mark.parametrize(
    "device",
    [
        gpu("NVIDIA Future", 0x10DE, nvidia_major=14, nvidia_minor=0),
        gpu("gfx1250", AMD),
        gpu("Intel(R) Graphics", INTEL, intel_device_id=0xB080, intel_ip_version=30 << 22),
        gpu("Mali-G610 tahiti", 0x13B5),
    ],
)
def test_an_unknown_gpu_is_said_to_be_unknown(device):
    choice = choose(None, device)
    assert (choice.architecture, choice.basis) == (None, "unknown")
    assert f"{device.name} is unknown" in choice.note
    assert choose("pvc", device).architecture.name == "pvc"


def test_a_cpu_is_modelled_as_a_current_gpu_and_says_which():
    cpu = Device(1, "pthread-AMD Ryzen 7 (renoir)", vendor="AMD", vendor_id=0x1022, type=CPU)
    choice = choose(None, cpu)
    assert by_device(cpu) is None
    assert (choice.architecture.name, choice.basis) == ("sm_90", "default")
    assert "CPU" in choice.note
    assert "sm_90" in choice.note
