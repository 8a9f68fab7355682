"""The MkDocs hook that lists every public name in the API reference."""

import importlib
import re
from typing import Any

_MARKER = re.compile(r"<!-- public names of ([\w.]+) -->")


def on_page_markdown(markdown: str, **_: Any) -> str:
    return _MARKER.sub(lambda match: _list_directives(match[1]), markdown)


def _list_directives(package_name: str) -> str:
    """Return one mkdocstrings directive for each function and class of the package."""
    package = importlib.import_module(package_name)
    values = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
    return "\n\n".join(
        f"::: {value.__module__}.{name}" for name, value in values.items() if callable(value)
    )
