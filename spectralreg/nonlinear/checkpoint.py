"""The state of a training run, as a NumPy archive."""

import hashlib
import json
import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from spectralreg._atomic import check_writable, open_atomic_writer
from spectralreg._serialization import encode_leaves, encode_object

_RUN_ID_PREFIX = "format-2:"
# A format-1 run ID is a bare SHA-256 of an object layout, which cannot be recomputed.
_FORMAT_1_RUN_ID_LENGTH = 64


class Checkpoint:
    """A file that belongs to one training run.

    Args:
        path: the file.
        settings: the objects that identify the run.
        optimizer: the optimizer, or None for the default one, whose schedule ends at `steps`.
        steps: the total number of steps.
        initial_state: the weights, the optimizer's state and the number of completed steps.
    """

    def __init__(
        self,
        path: Path,
        settings: tuple[Any, ...],
        optimizer: optax.GradientTransformation | None,
        steps: int,
        initial_state: tuple[Any, Any, Any],
    ) -> None:
        check_writable(path)
        arrays: dict[str, np.ndarray] = {}
        description = encode_object(settings, "settings", arrays, encode_leaves)
        self._path, self._steps, self._initial_state = path, steps, initial_state
        self._run_id = _RUN_ID_PREFIX + _compute_digest(json.dumps(description), arrays.values())
        self._header = {
            "optimizer": _identify_optimizer(optimizer, *initial_state[:2])
            if optimizer
            else "default",
            "versions": f"JAX {jax.__version__} and Optax {optax.__version__}" if optimizer else "",
            "scheduled_steps": 0 if optimizer else steps,
        }

    def read(self) -> tuple[Any, Any, Any]:
        """Return the saved state, or the initial one if the file does not exist."""
        if not self._path.exists():
            return self._initial_state
        try:
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                entries = dict(archive)
            header = {key: entries.pop(key).item() for key in self._header if key in entries}
            run_id, *saved = entries.values()
        except (zipfile.BadZipFile, ValueError) as error:
            raise ValueError(
                f"checkpoint={self._path} exists and is not a checkpoint. Choose another file."
            ) from error
        leaves, structure = jax.tree.flatten(self._initial_state)
        is_format_1 = run_id.dtype == np.dtype((str, _FORMAT_1_RUN_ID_LENGTH))
        has_same_shapes = [*map(np.shape, saved)] == [_encode_leaf(leaf).shape for leaf in leaves]
        if not (has_same_shapes and (is_format_1 or str(run_id) == self._run_id)):
            raise self._make_error(
                "the network, images, noise, key, batch_size or optimizer differ"
            )
        if self._steps < (min_steps := max(int(saved[-1]), header.get("scheduled_steps", 0))):
            raise self._make_error(f"it requires steps ≥ {min_steps}, got steps={self._steps}")
        if is_format_1:
            self._warn("has format 1, so only its array shapes and steps were verified")
        else:
            self._check_optimizer(header)
        return jax.tree.unflatten(structure, map(_decode_leaf, saved, leaves, strict=True))

    def write(self, state: tuple[Any, Any, Any]) -> None:
        """Replace the file atomically with the run's description and the leaves of `state`."""
        leaves = map(_encode_leaf, jax.tree.leaves(state))
        with open_atomic_writer(self._path) as file:
            np.savez(file, self._run_id, *leaves, allow_pickle=False, **self._header)

    def _check_optimizer(self, header: dict[str, Any]) -> None:
        if header.get("optimizer") == self._header["optimizer"]:
            return
        # Other versions can trace the same optimizer to another program.
        if len({header.get("versions", ""), self._header["versions"]} - {""}) < 2:
            raise self._make_error("the optimizer or its hyperparameters differ")
        self._warn(f"was written with {header['versions']}, so its optimizer was not verified")

    def _make_error(self, reason: str) -> ValueError:
        return ValueError(
            f"checkpoint={self._path} is not from this run: {reason}. "
            "Repeat the original call, delete the file, or choose another one."
        )

    def _warn(self, statement: str) -> None:
        package_directory = str(Path(__file__).parent)
        warnings.warn(
            f"checkpoint={self._path} {statement}.", skip_file_prefixes=(package_directory,)
        )


def _identify_optimizer(optimizer: optax.GradientTransformation, weights: Any, state: Any) -> str:
    """Return a digest of the traced update, because an optimizer is a pair of closures."""
    program = jax.make_jaxpr(optimizer.update)(weights, state, weights)
    constants = map(_encode_leaf, [*program.consts, *jax.tree.leaves(state)])
    return _compute_digest(re.sub(r" at 0x\w+", "", str(program)), constants)


def _compute_digest(text: str, arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def _is_random_key(leaf: Any) -> bool:
    return jnp.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key)


def _encode_leaf(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_random_key(leaf) else leaf)


def _decode_leaf(saved: np.ndarray, initial_leaf: Any) -> jax.Array:
    if _is_random_key(initial_leaf):
        return jax.random.wrap_key_data(jnp.asarray(saved), impl=jax.random.key_impl(initial_leaf))
    # NumPy's format stores bfloat16 as raw bytes.
    return jax.device_put(saved.view(initial_leaf.dtype) if saved.dtype.kind == "V" else saved)
