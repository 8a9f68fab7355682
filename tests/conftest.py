import os
from pathlib import Path

import jax
import matplotlib
import pytest
from hypothesis import settings

jax.config.update("jax_enable_x64", True)
matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_cache_directory(tmp_path_factory, monkeypatch):
    """Set `XDG_CACHE_HOME`, so that subprocesses do not write to the developer's cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def float32():
    """Disable x64 during the test, which is JAX's default."""
    with jax.enable_x64(False):
        yield


@pytest.fixture(scope="session")
def real_data_directory():
    """Return the directory of third-party scans, which are not in the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("SPECTRALREG_TEST_DATA", default))
    if not directory.is_dir():
        fail_or_skip = pytest.fail if os.environ.get("CI") else pytest.skip
        fail_or_skip(
            f"{directory} is not a directory. Set SPECTRALREG_TEST_DATA to the real scans."
        )
    return directory
