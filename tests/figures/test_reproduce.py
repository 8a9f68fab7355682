import json
import subprocess
import sys

import jax
import numpy as np
import pytest

import spectralreg as sr
from spectralreg.cli import main
from spectralreg.figures import convergence
from spectralreg.figures.registry import FIGURES, IMAGE_INDEPENDENT_FIGURES
from spectralreg.figures.result import Claim, Result


@pytest.mark.slow
def test_all_claims_hold_in_any_working_directory(tmp_path):
    command = [sys.executable, "-m", "spectralreg", "reproduce"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Warning" not in process.stderr
    for name in FIGURES:
        stem = tmp_path / "paper_figures" / name
        assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
        assert stem.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        claims = json.loads(stem.with_suffix(".json").read_text())["claims"]
        assert claims
        assert all(claim["holds"] for claim in claims)


def test_failed_claim_gives_exit_status_1(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        convergence, "compute_result", lambda _: Result({}, [Claim("false", 1, 2, 0.5)])
    )
    monkeypatch.setattr("spectralreg.commands.reproduce.write_figure", lambda *_: None)
    assert main(["reproduce", "convergence", "--out", str(tmp_path)]) == 1
    assert "FAIL" in capsys.readouterr().out


@pytest.mark.parametrize(
    "claim",
    [Claim("", 1, np.nan, 9), Claim("", 1, 0.95, 0.1, "<"), Claim("", "holds", "undecided")],
)
def test_nan_small_margin_and_other_verdict_fail_claim(claim):
    assert not claim.is_satisfied


@pytest.mark.slow
def test_custom_images_are_rescaled_and_plotted(tmp_path, capsys):
    images = np.asarray(sr.ellipses(jax.random.key(0), 10, (12, 16)))
    np.savez(tmp_path / "stack.npz", hu=(2000 * images - 1000).astype(np.int16))
    assert main(["reproduce", "--images", str(tmp_path / "stack.npz"), "--out", str(tmp_path)]) == 0
    assert "mapped from [-1000," in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.png"))) == len(FIGURES) - len(IMAGE_INDEPENDENT_FIGURES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["filtres"], "Choose from 'filters'"),
        (["--images", "absent.npy"], "absent.npy"),
        (["--images", "one.npy"], "5 or more images"),
        (["--out", "one.npy"], "one.npy"),
    ],
)
def test_invalid_arguments_are_rejected_before_writing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    np.save("one.npy", np.ones((16, 16)))
    assert main(["reproduce", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["one.npy"]
