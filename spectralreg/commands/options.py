"""The options of `spectralreg learn`."""

from collections.abc import Sequence
from dataclasses import dataclass

from spectralreg._checks import validate_choice
from spectralreg.commands.inputs import DataReader, Source

CT_OPTIONS = "size", "detectors", "pixel_size", "detector_size", "axis_offset", "fan"
_OPERATOR_OPTIONS = (
    *("views", "degrees", "radians", "blur", "kernel"),
    *("fourier_mask", "inpainting_mask", "matrix", "operator"),
)
_NOISE_OPTIONS = "noise", "relative_noise", "photons", "counts", "noise_samples"


@dataclass(frozen=True, kw_only=True)
class LearnOptions(DataReader):
    """One field for each option that `spectralreg learn --help` describes."""

    images: Source | None = None

    views: int | None = None
    degrees: Source | None = None
    radians: Source | None = None
    blur: float | None = None
    kernel: Source | None = None
    fourier_mask: Source | None = None
    inpainting_mask: Source | None = None
    matrix: Source | None = None
    operator: Source | None = None

    boundary: str | None = None
    matrix_order: str | None = None
    size: int | None = None
    detectors: int | None = None
    pixel_size: float | None = None
    detector_size: float | None = None
    axis_offset: float | None = None
    fan: Sequence[float] | None = None
    fbp: bool = False
    pixel_grid: bool = False

    noise: float | None = None
    relative_noise: float | None = None
    photons: float | None = None
    counts: float | None = None
    noise_samples: Source | None = None

    pairs: Source | None = None
    data: Source | None = None
    generate: int | None = None
    family: str = "supervised"
    alpha: float | None = None
    subtract_mean: bool = False
    smoothing: float = 0.0
    no_oversampling: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._list_given_flags(*_OPERATOR_OPTIONS):
            raise ValueError("An operator option is required, such as --views, --blur or --matrix.")
        exclusive_groups = (
            _OPERATOR_OPTIONS,
            _NOISE_OPTIONS,
            ("pairs", "data"),
            ("images", "generate"),
        )
        for names in exclusive_groups:
            if len(given_flags := self._list_given_flags(*names)) > 1:
                raise ValueError(f"{' and '.join(given_flags)} are mutually exclusive. Give one.")
        if not self.is_tomography and (given_flags := self._list_given_flags(*CT_OPTIONS)):
            raise ValueError(f"{given_flags[0]} is for CT, and requires --views or --degrees.")
        if self.boundary and not self._list_given_flags("blur", "kernel"):
            raise ValueError(f"--boundary {self.boundary} requires --blur or --kernel.")
        if self.matrix_order is not None:
            validate_choice(self.matrix_order, ("row", "column"), "--matrix-order")
            if self.matrix is None:
                raise ValueError(f"--matrix-order {self.matrix_order} requires --matrix.")
        if self.fbp and self.pixel_grid:
            raise ValueError("--fbp and --pixel-grid are mutually exclusive. Give one.")
        if (self.fbp or self.pixel_grid) and not self.is_tomography:
            raise ValueError("--fbp and --pixel-grid are for CT, and require --views or --degrees.")
        if self.images is None and self.pairs is not None:
            raise ValueError(f"--pairs {self.pairs} requires the IMAGES that were measured.")
        if not 0 <= self.smoothing < 1:
            raise ValueError(f"--smoothing must be in [0, 1), such as 0.05, got {self.smoothing}.")
        if self.is_raw_scan and not (self.data or self.pairs):
            raise ValueError("--flat, --dark and --bin require --data or --pairs.")

    @property
    def is_tomography(self) -> bool:
        return bool(self._list_given_flags("views", "degrees", "radians"))

    @property
    def sources(self) -> tuple[Source | None, ...]:
        """The files and directories that the command reads."""
        operator_files = (
            self.degrees,
            self.radians,
            self.kernel,
            self.fourier_mask,
            self.inpainting_mask,
            self.matrix,
        )
        data_files = self.pairs, self.data, self.flat, self.dark, self.noise_samples
        return self.images, *data_files, *operator_files, self.operator

    def _list_given_flags(self, *names: str) -> list[str]:
        flags = {name: f"--{name.replace('_', '-')}" for name in names} | {"images": "IMAGES"}
        return [flags[name] for name in names if getattr(self, name) is not None]
