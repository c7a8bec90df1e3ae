"""Many processes in one report: ranks, merged percentiles, and where the summaries are computed."""

import json
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

import pyanalysis
from pyanalysis.errors import ClprofError
from pyanalysis.report import model
from pyanalysis.summary.parallel import dask
from tests.report.made_up import MadeUpProcess
from tests.support import CLPROF, ROOT, clprof, run, started

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}

ONE_RANK_DIES = r"""
#include "host.h"
#include <mpi.h>
#include <signal.h>
int main(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank != 1) {
        Host host = host_open();
        cl_kernel idle = host_kernel(host_program(&host, "kernel void idle(void) {}", ""), "idle");
        for (int i = 0; i <= rank; i++) CHECK(clEnqueueTask(host.queue, idle, 0, NULL, NULL));
        CHECK(clFinish(host.queue));
    }
    MPI_Finalize();
    if (rank == 2) raise(SIGKILL);
}
"""


def add_rank(trace, rank, ranks, durations, complete=True):
    process = MadeUpProcess(trace, pid=100 + rank)
    process.rows["process"][0] |= {"rank": rank, "ranks": ranks}
    shape = process.shape(process.kernel("step"))
    for duration in durations:
        process.launch(shape, int(duration))
    process.finish(complete)
    return process.path


def report_of(trace, *flags, **options):
    return json.loads(clprof("report", trace, "--format", "json", *flags, **options).stdout)


def test_real_mpi_job_is_reported_with_one_rank_killed_and_one_that_never_calls_opencl(trace, tmp_path):
    program = tmp_path / "ranks"
    run(["mpicc", f"-I{ROOT}/tests/support", "-x", "c", "-", "-o", program, "-lOpenCL"], input=ONE_RANK_DIES)
    flags = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "pml",
        "ob1",
        "-n",
        "4",
    ]
    # The shell hides the death from mpirun, which would kill the other ranks wherever they were.
    run(["mpirun", *flags, "sh", "-c", '"$@"; true', "sh", *CLPROF, "record", "-o", trace, "--", program])
    report = report_of(trace)
    ranks = [(one["rank"], one["launches"], one["complete"], one["signal"]) for one in report["job"]["ranks"]]
    assert ranks == [(0, 1, True, None), (2, 3, False, 9), (3, 4, True, None)]
    assert report["job"]["missing"] == [{"first": 1, "last": 1}]
    assert report["kernels"][0]["launches"] == 8
    text = " ".join(clprof("report", trace, "--all").stdout.split())
    assert "rank 1 is missing" in text
    assert "Rank 2 (SIGKILL) did not exit in order" in text
    assert "Imbalance of 2 ranks" in text


def test_imbalance_names_the_slowest_rank_and_leaves_out_a_killed_one(trace):
    for rank, duration in ((0, 1000), (1, 2000), (4, 6000)):
        add_rank(trace, rank, 7, [duration] * 10)
    add_rank(trace, 5, 7, [10], complete=False)
    report = pyanalysis.analyse(trace)
    device = report.job.imbalances[0]
    assert (device.measure, device.min_ns, device.median_ns, device.max_ns) == ("device_ns", 1e4, 2e4, 6e4)
    assert (device.ranks, device.min_rank, device.max_rank, device.max_over_mean) == (3, 0, 4, 2.0)
    assert report.kernels[0].device_ns == 90_010
    assert [(span.first, span.last) for span in report.job.missing] == [(2, 3), (6, 6)]


def test_device_times_of_ranks_that_sampled_their_launches_are_marked_as_estimates(trace):
    for rank in range(2):
        process = MadeUpProcess(trace, pid=100 + rank)
        process.rows["process"][0] |= {"rank": rank, "ranks": 2}
        shape = process.shape(process.kernel("step"))
        for index in range(10):
            process.launch(shape, 1000 + 2000 * rank, timed=index < 2)
        process.finish()
    text = " ".join(clprof("report", trace, "--all").stdout.split())
    assert "device time ~10.0 µs ~20.0 µs ~30.0 µs 1 ~1.50×" in text
    assert "wall time ~" not in text


def test_sampled_ranks_add_up_to_the_kernels_total(trace):
    for rank, (duration, timed) in enumerate([(1000, 6), (5000, 2), (2000, 2)]):
        process = MadeUpProcess(trace, pid=100 + rank)
        process.rows["process"][0] |= {"rank": rank, "ranks": 3}
        shape = process.shape(process.kernel("step"))
        for index in range(10):
            process.launch(shape, duration, timed=index < timed)
        process.finish()
    report = pyanalysis.analyse(trace)
    assert [rank.kernel_ns for rank in report.job.ranks] == [10_000, 50_000, 20_000]
    assert report.kernels[0].device_ns == 80_000


def test_job_that_claims_two_billion_ranks_costs_no_more(trace):
    add_rank(trace, 0, 2**31 - 1, [1000])
    assert "ranks 1-2147483646 are missing" in " ".join(clprof("report", trace).stdout.split())


def test_ordinary_trace_is_no_job(trace):
    assert pyanalysis.analyse(MadeUpProcess(trace).finish()).job is None


@pytest.fixture(scope="module")
def twelve(tmp_path_factory):
    """Twelve unequal ranks, one with a damaged file, and the times of all their launches."""
    trace, rng = tmp_path_factory.mktemp("job") / "trace", np.random.default_rng(1)
    times = [rng.lognormal(8 + rank / 4, 0.5, 400 + 20 * rank).astype(int) for rank in range(12)]
    folders = [add_rank(trace, rank, 12, durations) for rank, durations in enumerate(times)]
    os.truncate(folders[7] / "calls.arrows", 1000)
    return trace, np.concatenate(times)


def test_percentiles_are_those_of_all_launches_together(twelve):
    trace, times = twelve
    (kernel,) = report_of(trace)["kernels"]
    assert (kernel["launches"], kernel["device_ns"]) == (len(times), times.sum())
    found = [kernel["percentiles"][f"{name}_ns"] for name in ("min", "median", "p90", "p99", "max")]
    assert found == pytest.approx(np.percentile(times, [0, 50, 90, 99, 100]), rel=0.004)


def worker_of(scheduler, folder):
    worker = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    worker += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
    return started(
        [*worker, "--local-directory", folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, **ON_LOOPBACK) as scheduler:
        folder = tmp_path_factory.mktemp("dask")
        with worker_of(scheduler, folder), worker_of(scheduler, folder):
            scheduler.wait_for_workers(2, timeout=200)
            yield scheduler


def test_one_core_all_cores_and_a_dask_cluster_give_the_same_report(twelve, dask_cluster):
    name, where = twelve[0].name, {"cwd": twelve[0].parent}
    one_core = {min(os.sched_getaffinity(0))}
    alone = report_of(name, preexec_fn=lambda: os.sched_setaffinity(0, one_core), **where)
    assert any("calls.arrows is damaged" in note["message"] for note in alone["notes"])
    assert report_of(name, **where) == alone
    assert report_of(name, "--scheduler", dask_cluster.scheduler_address, **where) == alone
    assert dask_cluster.scheduler.n_tasks == 12


def test_scheduler_without_workers_and_then_a_stopped_one_get_a_sentence(twelve, monkeypatch):
    from distributed import LocalCluster

    trace = pyanalysis.open(twelve[0])
    monkeypatch.setattr(dask, "_TIMEOUT_SECONDS", 3)
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as empty:
        address = empty.scheduler_address
        with pytest.raises(ClprofError, match="has no workers"):
            model.build(trace, scheduler=address)
    with pytest.raises(ClprofError, match="no Dask scheduler answers"):
        model.build(trace, scheduler=address)
    with pytest.raises(ClprofError, match="is no address"):
        model.build(trace, scheduler="nonsense://")


IMPATIENT = (
    "import sys; from pyanalysis.summary.parallel import dask as cluster; from pyanalysis.cli import _main;"
    "cluster._TIMEOUT_SECONDS = 1; sys.exit(_main.main(sys.argv[1:]))"
)


@pytest.mark.parametrize(
    "reply", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", bytes(64)], ids=["none", "web", "zeros"]
)
def test_port_of_another_service_gets_one_sentence(twelve, reply):
    callers = []

    def serve():
        callers.append(server.accept()[0])
        callers[0].sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        result = run([sys.executable, "-c", IMPATIENT, "report", twelve[0], "--scheduler", address], status=1)
    for caller in callers:
        caller.close()
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"clprof: no Dask scheduler answers at {address}.")


def test_cluster_that_loses_its_last_worker_is_not_waited_for(tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(dask, "_TIMEOUT_SECONDS", 2)
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as scheduler, worker_of(scheduler, tmp_path):
        scheduler.wait_for_workers(1, timeout=200)
        with pytest.raises(ClprofError, match="has no workers"):
            list(dask.on_cluster(lambda _: os._exit(1), [tmp_path], scheduler.scheduler_address))


def test_scheduler_without_dask_names_the_extra(twelve, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClprofError, match=r"clprof\[cluster\]"):
        model.build(pyanalysis.open(twelve[0]), scheduler="tcp://127.0.0.1:0")
