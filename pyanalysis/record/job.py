"""This process's place in a parallel job, as the job's launcher announces it."""

from collections.abc import Mapping
from typing import NamedTuple

_RANK_AND_SIZE = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    # A batch script has SLURM_PROCID too, but only the tasks of `srun` have a step.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PALS_RANKID", None),
    ("PMIX_RANK", None),
)
_JOB_NAMES = (("PMIX_NAMESPACE",), ("PALS_APID",), ("PMI_KVSNAME",), ("SLURM_JOB_ID", "SLURM_STEP_ID"))


class JobRank(NamedTuple):
    rank: int
    ranks: int | None
    name: str | None
    """The job's name, which all its ranks share and no other job has. MPICH's `mpiexec` gives none."""


def current(environment: Mapping[str, str]) -> JobRank | None:
    """This process's rank, or None unless its job may have other ranks."""

    def number(name: str | None) -> int | None:
        text = environment.get(name or "", "")
        return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None

    for rank_variable, size_variable in _RANK_AND_SIZE:
        rank, ranks = number(rank_variable), number(size_variable)
        if rank is not None and (ranks or not size_variable):
            return None if ranks == 1 else JobRank(rank, ranks, _name(environment))
    return None


def _name(environment: Mapping[str, str]) -> str | None:
    for variables in _JOB_NAMES:
        if all(environment.get(variable) for variable in variables):
            return ".".join(environment[variable] for variable in variables)
    return None
