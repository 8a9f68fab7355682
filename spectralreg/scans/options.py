"""The options of `spectralreg ct`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spectralreg._checks import as_positive_integer

# A file, FILE:KEY, a number or range as text, or the values themselves.
type Values = Any


@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """One field for each option that `spectralreg ct --help` describes. None means automatic."""

    degrees: Values | None = None
    radians: Values | None = None
    flat: Values | None = None
    dark: Values | None = None
    log: bool | None = None
    order: str | None = None
    rows: str | int | slice | None = None
    bin: int = 1

    center: float | None = None
    axis_offset: float | None = None
    detector_size: float | None = None
    fan: Sequence[float] | None = None
    size: int | None = None

    repair: bool = True
    ring_filter: bool = True
    pad: bool | None = None

    method: str = "auto"
    noise: float | None = None
    window: str | None = None
    cutoff: float | None = None
    alpha: float | None = None

    def __post_init__(self) -> None:
        for first, second in (("degrees", "radians"), ("center", "axis_offset")):
            if getattr(self, first) is not None and getattr(self, second) is not None:
                raise ValueError(
                    f"{_to_flag(first)} and {_to_flag(second)} are mutually exclusive. Give one."
                )
        if self.log is False and (self.flat is not None or self.dark is not None):
            raise ValueError("--no-log declares line integrals, which take no --flat or --dark.")
        for name, method in (("window", "fbp"), ("cutoff", "fbp"), ("alpha", "tv")):
            if getattr(self, name) is not None and self.method != method:
                raise ValueError(f"{_to_flag(name)} requires --method {method}, got {self.method}.")
        for name in ("bin", "size"):
            if getattr(self, name) is not None:
                as_positive_integer(getattr(self, name), _to_flag(name))
        for name in ("detector_size", "noise", "cutoff", "alpha"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{_to_flag(name)} must be a positive number, got {value}.")


def _to_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
