import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
JOB_COMMAND = [sys.executable, str(Path(__file__).with_name("sharded_job.py"))]


def run_jobs(*commands):
    with ExitStack() as stack:
        jobs = [
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands
        ]
        for job in jobs:
            stack.enter_context(job)
            stack.callback(job.kill)
        for job in jobs:
            assert "Found NaN" in job.communicate(timeout=400)[0]
            assert job.returncode == 0


def test_four_devices_match_one_device():
    run_jobs(JOB_COMMAND)


def test_two_processes_with_local_shards_match_one_device():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    run_jobs(*([*JOB_COMMAND, str(port), str(rank)] for rank in range(2)))
