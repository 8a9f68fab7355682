"""The numbers that a figure computes, and the claims that they confirm or refute."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

# With this tolerance, a correct claim fails by chance once in 16,000 runs.
STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Claim:
    """A comparison of `measured` with `predicted`, within the absolute `tolerance`.

    Strings must be equal. With `relation="<"`, `measured` must be below `predicted − tolerance`.
    """

    statement: str
    predicted: Any
    measured: Any
    tolerance: Any = 0.0
    relation: Literal["=", "<"] = "="

    @property
    def is_satisfied(self) -> bool:
        if isinstance(self.predicted, str):
            return self.measured == self.predicted
        if self.relation == "<":
            return bool(self.measured < self.predicted - self.tolerance)
        return bool(abs(self.measured - self.predicted) <= self.tolerance)


@dataclass(frozen=True)
class Result:
    """The `numbers` and `claims` are written as JSON. `plot_data` is only drawn."""

    numbers: dict[str, Any]
    claims: list[Claim]
    plot_data: dict[str, np.ndarray] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        claims = [_to_json_value(claim) | {"holds": claim.is_satisfied} for claim in self.claims]
        return {"claims": claims, "numbers": _to_json_value(self.numbers)}


def compute_standard_error(values: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean over the last axis of `values`."""
    return values.std(axis=-1, ddof=1) / math.sqrt(values.shape[-1])


def _to_json_value(value: Any) -> Any:
    """Convert `value` to lists, dicts and 6-digit numbers. JSON has no NaN or ∞: they are null."""
    if dataclasses.is_dataclass(value):
        value = {entry.name: getattr(value, entry.name) for entry in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _to_json_value(entry) for key, entry in value.items()}
    if hasattr(value, "tolist"):
        value = np.asarray(value).tolist()
    if isinstance(value, list | tuple):
        return [_to_json_value(entry) for entry in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value
