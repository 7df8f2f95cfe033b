"""With the variables that each MPI launcher sets."""

import os
import socket
import subprocess
import sys

import pytest

from dialoglue.support import processes

pytestmark = pytest.mark.slow

LAUNCHERS = {
    "Open MPI": ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    "MPICH": ("PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"),
    "MVAPICH": ("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK"),
}


def launched(launcher, *numbers):
    return dict(zip(LAUNCHERS[launcher], map(str, numbers), strict=True))


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launch_without_a_meeting_place_is_refused(cli, monkeypatch, launcher):
    monkeypatch.setattr(os, "environ", {**os.environ, "MASTER_ADDR": "", **launched(launcher, 2, 0, 0)})
    refused = cli("run", "demo-intents", "--model", "majority")
    assert refused.code == 2 and "MASTER_ADDR" in refused.err


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_torch_gets_the_variables_that_join_gpus(monkeypatch, launcher):
    monkeypatch.setattr(os, "environ", {"MASTER_ADDR": "127.0.0.1", **launched(launcher, 8, 5, 1)})
    processes._complete_launch()
    assert [os.environ[name] for name in ("WORLD_SIZE", "RANK", "LOCAL_RANK")] == ["8", "5", "1"]


def test_two_processes_meet():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", "from dialoglue.support import processes as p; print(p.gather(p.rank()))"]
    environments = [os.environ | place | launched("Open MPI", 2, rank, rank) for rank in (0, 1)]
    started = [subprocess.Popen(command, env=own, stdout=subprocess.PIPE, text=True) for own in environments]
    assert [process.communicate(timeout=240)[0].splitlines()[-1] for process in started] == ["[0, 1]"] * 2
