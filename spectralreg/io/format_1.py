"""Format 1, frozen: a table from its class names and fields to the constructors of format 2.

Format 1 also stores derived tables. They are not read.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from spectralreg.io.format_2 import Archive, construct_object, read_device_array
from spectralreg.operators.tomography.symmetry import encode_runs


class _Entry:
    """One stored object, whose fields are decoded on access."""

    def __init__(self, fields: dict[str, Any], archive: Archive) -> None:
        self._fields, self._archive = fields, archive

    def __getitem__(self, name: str) -> Any:
        return decode_content(self._fields[name], self._archive)

    def get_class_name(self, name: str) -> str:
        return self._fields[name]["class"]

    def get_child(self, name: str) -> _Entry:
        return _Entry(self._fields[name]["fields"], self._archive)

    def construct_instance(self, tag: str, *names: str, **converted_fields: Any) -> Any:
        """Call the constructor of `tag` with the stored fields `names` and `converted_fields`."""
        return construct_object(tag, **{name: self[name] for name in names}, **converted_fields)


def decode_content(entry: Any, archive: Archive, like: Any = None) -> Any:
    """Return the object that the JSON `entry` describes. Format 1 does not use `like`."""
    if isinstance(entry, list):
        return tuple(decode_content(item, archive) for item in entry)
    if not isinstance(entry, dict):
        return entry
    if "exact" in entry:
        return archive[entry["exact"]]
    if "array" in entry:
        return read_device_array(archive, entry["array"])
    return _CONVERTERS[entry["class"]](_Entry(entry["fields"], archive))


def _copy_fields(tag: str, *names: str) -> Callable[[_Entry], Any]:
    return lambda entry: entry.construct_instance(tag, *names)


def _convert_model(entry: _Entry) -> Any:
    fields = "operator", "filter", "spectra", "cross_power", "means", "noise"
    if entry.get_class_name("operator") == "ParallelBeam":
        return entry.construct_instance("model.window", *fields, assume_complete=True)
    return entry.construct_instance("model.spectral", *fields)


def _convert_mode_order(entry: _Entry) -> Any:
    return entry.construct_instance("operator.mode_order", "slots", slot_count=len(entry["modes"]))


def _convert_diagonal(image_transform: str, data_transform: str, entry: _Entry) -> Any:
    return entry.construct_instance(
        *("operator.diagonal", "image_shape", "singular_values", "order", "phases"),
        image_transform=construct_object(f"transform.{image_transform}"),
        data_transform=construct_object(f"transform.{data_transform}"),
    )


def _convert_periodic(entry: _Entry) -> Any:
    fields = "image_shape", "singular_values", "gain", "phase"
    return entry.construct_instance(
        "operator.periodic", *fields, slots=entry.get_child("order")["slots"]
    )


def _convert_geometry(tag: str, names: tuple[str, ...], entry: _Entry) -> Any:
    fields = "image_shape", "degrees", "pixel_size", "detector_size", "axis_offset", *names
    return entry.construct_instance(tag, *fields, detectors=entry["data_shape"][1])


def _convert_radon(entry: _Entry) -> Any:
    return entry.construct_instance(
        *("operator.radon", "geometry", "singular_values", "groups", "order", "vectors"),
        *("sectors", "transform", "orbit_pixels"),
        ray_runs=encode_runs(np.asarray(entry["moved_rays"])),
    )


def _convert_network(tag: str, names: tuple[str, ...], entry: _Entry) -> Any:
    # A network must keep the initial estimate that it was trained with.
    is_parallel = entry.get_class_name("operator") == "ParallelBeam"
    initializer = "FBP of complete views" if is_parallel else "least-squares"
    fields = "operator", "layers", "norm", "unit", *names
    return entry.construct_instance(tag, *fields, initializer=initializer)


_CONVERTERS: dict[str, Callable[[_Entry], Any]] = {
    "Reconstructor": _convert_model,
    "Spectra": _copy_fields(
        "theory.spectra", "singular_values", "power", "noise_power", "null_power"
    ),
    "ModeOrder": _convert_mode_order,
    "Sector": lambda entry: (entry["copies"], entry["width"]),
    "Masked": partial(_convert_diagonal, "identity", "identity"),
    "MaskedFourier": partial(_convert_diagonal, "centered_fourier", "identity"),
    "Reflecting": partial(_convert_diagonal, "cosine", "cosine"),
    "Matrix": _copy_fields(
        *("operator.matrix", "image_shape", "data_shape"),
        *("singular_values", "groups", "image_basis", "data_basis"),
    ),
    "Periodic": _convert_periodic,
    "Separable": _copy_fields(
        "operator.separable", "factors", "singular_values", "groups", "order"
    ),
    "Radon": _convert_radon,
    "ParallelBeam": partial(_convert_geometry, "map.parallel_beam", ("model",)),
    "FanBeam": partial(_convert_geometry, "map.fan_beam", ("source_distance", "detector_distance")),
    "WhiteNoise": _copy_fields("noise.white", "std", "relative"),
    "UniformNoise": _copy_fields("noise.uniform", "std", "relative"),
    "ColouredNoise": _copy_fields("noise.colored", "std", "kernel"),
    "MeasuredNoise": _copy_fields("noise.measured", "samples"),
    "EmissionNoise": _copy_fields("noise.emission", "counts"),
    "TransmissionNoise": _copy_fields("noise.transmission", "photons"),
    "UNet": partial(_convert_network, "network.unet", ()),
    "LearnedPrimalDual": partial(_convert_network, "network.primal_dual", ()),
    "PlugAndPlay": partial(_convert_network, "network.plug_and_play", ("alpha",)),
    "AdversarialRegularizer": partial(
        _convert_network, "network.adversarial", ("alpha", "reach", "convex", "source_condition")
    ),
    "Convolution": _copy_fields("network.convolution", "weight", "bias"),
    "Stack": _copy_fields("network.stack", "convolutions"),
    "Hourglass": _copy_fields("network.unet_block", "down", "inner", "up"),
}
