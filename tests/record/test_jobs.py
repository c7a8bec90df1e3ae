"""The ranks of an MPI job share one trace."""

import json
import os

import pytest

import pyanalysis
from pyanalysis.trace.schema.log import COMMANDS
from tests.support import CLPROF, ROOT, clprof, record, run
from tests.support.compiling import made_once, shared_folder

RANKS = r"""
#include "host.h"
#include <mpi.h>
int main(void) {
    int rank = 0, total = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Host host = host_open();
    cl_kernel idle = host_kernel(host_program(&host, "kernel void idle(void) {}", ""), "idle");
    for (int i = 0; i <= rank; i++) CHECK(clEnqueueTask(host.queue, idle, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
    MPI_Reduce(&rank, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%d\n", total);
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def ranks():
    def build(output):
        run(["mpicc", f"-I{ROOT}/tests/support", "-x", "c", "-", "-o", output, "-lOpenCL"], input=RANKS)

    return made_once(shared_folder() / "programs" / "ranks", build)


def mpirun(*command, **options):
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    local = ["--oversubscribe", "--mca", "btl", "self,vader", "--mca", "pml", "ob1"]
    return run(["mpirun", *as_root, *local, "-n", "4", *command], **options)


def launches_by_rank(trace):
    return {process.rank: len(process.rows(COMMANDS)) for process in pyanalysis.open(trace).processes}


def as_rank(rank, job="7"):
    return {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2, "SLURM_JOB_ID": job, "SLURM_STEP_ID": 0}


def test_mpirun_of_clprof_gives_one_trace_with_a_folder_for_each_rank(trace, ranks):
    result = mpirun(*CLPROF, "record", "-o", trace, "--", ranks)
    assert result.stdout == "6\n"
    assert result.stderr.count("clprof:") == 1
    assert launches_by_rank(trace) == {0: 1, 1: 2, 2: 3, 3: 4}
    assert [json.loads((trace / f"run-{rank}.json").read_text())["exit_status"] for rank in range(4)] == [
        0
    ] * 4
    assert json.loads(clprof("report", trace, "--format", "json").stdout)["kernels"][0]["launches"] == 10

    again = mpirun(*CLPROF, "record", "-o", trace, "--", ranks, status=1)
    assert "already holds a trace" in again.stderr
    assert len(pyanalysis.open(trace).processes) == 4


def test_ranks_agree_on_a_folder_when_none_is_named(tmp_path):
    mpirun(*CLPROF, "record", "--", "true", cwd=tmp_path)
    (trace,) = tmp_path.iterdir()
    assert len(list(trace.glob("run-*.json"))) == 4


def test_late_rank_joins_its_own_job_but_no_other(trace, scale):
    record(trace, [scale], env=as_rank(0))
    assert "already holds a trace" in record(trace, [scale], env=as_rank(1, job="8"), status=1).stderr
    record(trace, [scale], env=as_rank(1))
    assert launches_by_rank(trace) == {0: 4, 1: 4}


def test_ranks_do_not_join_an_ordinary_trace(trace):
    record(trace, ["true"])
    assert "already holds a trace" in record(trace, ["true"], env=as_rank(1), status=1).stderr


def test_batch_script_is_not_a_rank(trace, scale):
    assert (
        "3 launches"
        in record(trace, [scale], env={"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_JOB_ID": 7}).stderr
    )
    assert (trace / "run.json").exists()
