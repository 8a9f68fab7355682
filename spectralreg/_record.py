"""The base class of results with a readable repr."""

import dataclasses
from typing import Any

import equinox as eqx
import numpy as np

from spectralreg._checks import is_traced


class Record(eqx.Module):
    """A module whose repr shows numbers where Equinox would show only their types."""

    def _get_repr_fields(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self)]

    def __repr__(self) -> str:
        entries = (
            f"{name}={_format_value(getattr(self, name))}" for name in self._get_repr_fields()
        )
        return f"{type(self).__name__}({', '.join(entries)})"


def _format_value(value: Any) -> str:
    if not eqx.is_array(value):
        return repr(value)
    if is_traced(value) or value.size > 4:
        return f"<{value.dtype}{list(value.shape)}>"
    return np.array2string(np.asarray(value), formatter={"float_kind": "{:.4g}".format})
