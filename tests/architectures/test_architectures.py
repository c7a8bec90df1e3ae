import pytest

from pyanalysis.architectures import by_device, by_name, choose
from pyanalysis.errors import UsageError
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
        ("compute_86", "sm_86"),
        ("9.0", "sm_90"),
        ("12.0", "sm_120"),
        ("Hopper", "sm_90"),
        ("cdna2", "gfx90a"),
        ("H100", "sm_90"),
        ("NVIDIA H100 80GB HBM3", "sm_90"),
        ("A100-SXM4-40GB", "sm_80"),
        ("A10", "sm_86"),
        ("RTX 4090", "sm_89"),
        ("rtx4070ti", "sm_89"),
        ("RTX 5000 Ada", "sm_89"),
        ("Quadro RTX 5000", "sm_75"),
        ("GeForce RTX 5090", "sm_120"),
        ("MI300X", "gfx942"),
        ("Instinct MI250X", "gfx90a"),
        ("RX 7900 XTX", "gfx1100"),
        ("rx-6700-xt", "gfx1031"),
        ("Arc A770", "dg2"),
        ("Intel(R) Arc(TM) A380 Graphics", "dg2-g11"),
        ("Arc B580", "bmg"),
        ("Arc Pro A40", "dg2-g11"),
        ("4090", "sm_89"),
        ("3060 Ti", "sm_86"),
        ("7900xtx", "gfx1100"),
    ],
)
def test_names_are_found_as_people_and_compilers_spell_them(typed, name):
    assert by_name(typed).name == name


@pytest.mark.parametrize("typed", ["Apple A16", "AMD A10-7850K", "Radeon HD 7700", "RTX 4900", "7900"])
def test_a_name_that_only_resembles_a_known_product_is_refused(typed):
    with pytest.raises(UsageError, match="unknown architecture"):
        by_name(typed)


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
        (gpu("Intel(R) Arc(TM) A380 Graphics", INTEL, intel_device_id=0x56A5), "dg2-g11"),
        (gpu("Intel(R) Graphics", INTEL, intel_ip_version=0x030E0005), "dg2-g11"),
        (gpu("Intel(R) Arc(TM) Graphics", INTEL, intel_device_id=0x7D55), "xe-lpg"),
        (gpu("Intel(R) Arc(TM) Graphics", INTEL, intel_device_id=0x7D51), "arl"),
        (gpu("Intel(R) Graphics", INTEL, intel_device_id=0xB080), "xe3"),
        (gpu("Intel(R) Graphics", INTEL, intel_ip_version=0x0780C000), "xe3"),
        (gpu("Mesa Intel(R) Graphics (ADL GT2)", INTEL), "adl"),
        (gpu("Mesa Intel(R) Graphics (RPL-S)", INTEL), "xe-lp"),
        (gpu("Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", INTEL), "dg2"),
        (gpu("Mesa Intel(R) Arc(tm) A380 Graphics (DG2)", INTEL), "dg2-g11"),
        (gpu("Mesa Intel(R) Arc(tm) B390 (PTL)", INTEL), "ptl"),
        (gpu("NVIDIA Thor", 0x10DE, nvidia_major=10, nvidia_minor=1), "sm_101"),
        (gpu("NVIDIA Rubin", 0x10DE, nvidia_major=10, nvidia_minor=7), "sm_107"),
        *((gpu(name, AMD), name) for name in ("gfx1156", "gfx1170", "gfx1171", "gfx1250", "gfx1251")),
    ],
)
def test_a_gpu_is_recognised_by_what_its_driver_says(device, name):
    choice = choose(None, device)
    assert (choice.architecture.name, choice.basis, choice.note) == (name, "device", None)


@pytest.mark.parametrize(
    ("chip", "target"),
    [
        ("strix1", "gfx1150"),
        ("strix_halo", "gfx1151"),
        ("krackan1", "gfx1152"),
        ("phoenix2", "gfx1103"),
        ("mi100", "gfx908"),
        ("mi200", "gfx90a"),
    ],
)
def test_mesas_name_for_a_chip_gives_its_instruction_set(chip, target):
    assert by_device(gpu(f"AMD Radeon Graphics (radeonsi, {chip}, ACO, DRM 3.64)", AMD)).target == target


@pytest.mark.parametrize(
    ("name", "vendor_id"), [("Mali-G610 tahiti", 0x13B5), ("QUALCOMM Adreno(TM)", 0x5143)]
)
def test_no_model_is_offered_for_another_vendors_gpu(name, vendor_id):
    choice = choose(None, gpu(name, vendor_id))
    assert choice.architecture is None
    assert choice.note == f"The architecture of {name} is unknown, so nothing is modelled."


@pytest.mark.parametrize(
    "device",
    [
        gpu("NVIDIA Future", 0x10DE, nvidia_major=14, nvidia_minor=0),
        gpu("gfx1950", AMD),
        gpu("Intel(R) Graphics", INTEL, intel_device_id=0x1234, intel_ip_version=50 << 22),
        gpu("Mesa Intel(R) HD Graphics 500 (APL 2)", INTEL),
    ],
)
def test_an_unknown_gpu_is_said_to_be_unknown(device):
    choice = choose(None, device)
    assert (choice.architecture, choice.basis) == (None, "unknown")
    assert f"{device.name} is unknown" in choice.note
    assert "--arch" in choice.note
    assert choose("pvc", device).architecture.name == "pvc"


def test_a_cpu_is_modelled_as_a_current_gpu_and_says_which():
    cpu = Device(1, "pthread-AMD Ryzen 7 (renoir)", vendor="AMD", vendor_id=0x1022, type=CPU)
    choice = choose(None, cpu)
    assert by_device(cpu) is None
    assert (choice.architecture.name, choice.basis) == ("sm_90", "default")
    assert "CPU" in choice.note
    assert "sm_90" in choice.note
