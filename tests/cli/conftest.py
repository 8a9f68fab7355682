import shlex

import pytest

from spectralreg.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Return a function that runs a command line, asserts its status and returns its messages."""

    def run_command(command_line, expected_status=0):
        status, captured = main(shlex.split(command_line)), capsys.readouterr()
        assert status == expected_status, captured.err
        return " ".join((captured.err if status else captured.out).split())

    return run_command
