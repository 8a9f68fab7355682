import inspect
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import spectralreg as sr
from spectralreg import nonlinear
from spectralreg._version import VERSION

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda p: p.name
)
def test_the_examples_run_and_print_what_they_say(page, tmp_path, monkeypatch, float32):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    printed = []
    exec(code, {"print": lambda *values: printed.append(" ".join(map(str, values)))})
    promised = re.findall(r"^print\(.*?(?:  # (.*))?$", code, re.MULTILINE)
    assert printed
    for line, promise in zip(printed, promised, strict=True):
        assert line.startswith(promise)


def test_the_interface_page_lists_every_public_name():
    page = (ROOT / "docs" / "interface.md").read_text("utf-8")
    names = *sr.__all__, *nonlinear.__all__
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize("module", [sr, nonlinear])
def test_the_annotations_of_public_functions_can_be_read(module):
    public = (getattr(module, name) for name in module.__all__)
    for function in filter(inspect.isfunction, public):
        assert "return" in inspect.get_annotations(function), function.__name__


def test_importing_loads_no_plotting_and_sets_no_flag():
    code = """
import sys, jax, spectralreg
[getattr(spectralreg, name) for name in spectralreg.__all__ if not name.startswith("read_")]
assert "tifffile" not in sys.modules
spectralreg.read_images, spectralreg.read_matrix
assert "spectralreg.nonlinear" not in sys.modules
assert not jax.config.jax_enable_x64
assert not {"matplotlib", "h5py", "PIL", "nibabel", "pydicom", "scipy.io"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_version_matches_the_project_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == VERSION
