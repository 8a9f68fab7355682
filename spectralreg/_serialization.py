"""The registry of classes that `save` and `load` support, and their encoding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np


class SavedType(NamedTuple):
    """The stored representation of a class: `constructor(**fields)` restores an instance."""

    tag: str
    fields: tuple[str, ...]
    constructor: Callable[..., Any]


SAVED_TYPES_BY_CLASS: dict[type, SavedType] = {}
SAVED_TYPES_BY_TAG: dict[str, SavedType] = {}


def register_saveable[Class: type](
    tag: str, *fields: str, constructor: str | None = None
) -> Callable[[Class], Class]:
    """Return a class decorator that lets `save` and `load` handle the class.

    A file stores only `tag` and the attributes in `fields`. The class can therefore be renamed,
    moved or given further fields without changing the format.

    Args:
        tag: the identifier stored in files, such as "mylab.shift". It must never change.
        *fields: names of the attributes to store. Their values may be arrays, numbers, strings,
            None, registered objects, or tuples of these.
        constructor: name of the class method that receives the fields as keyword arguments. By
            default the class itself is called.

    Returns:
        The decorator, which returns the class unchanged.

    Raises:
        ValueError: if `tag` is registered for a class of another name.

    Examples:
        >>> @sr.register_saveable("example.flip", "image_shape", "data_shape")
        ... class Flip(sr.LinearMap):
        ...     def _forward(self, images):
        ...         return images[:, ::-1]
        ...
        ...     def _adjoint(self, data):
        ...         return data[:, ::-1]
        >>> sr.save("flip.model", Flip((3,), (3,)))
        >>> print(sr.load("flip.model")(np.array([1.0, 2.0, 3.0])))
        [3. 2. 1.]
    """

    def register_class(cls: Class) -> Class:
        for registered_class, saved_type in SAVED_TYPES_BY_CLASS.items():
            # A notebook cell that runs twice defines a second class of the same name.
            if saved_type.tag == tag and registered_class.__qualname__ != cls.__qualname__:
                raise ValueError(
                    f"tag={tag!r} is already registered for {registered_class.__qualname__}. "
                    "Use another tag."
                )
        factory = cls if constructor is None else getattr(cls, constructor)
        SAVED_TYPES_BY_CLASS[cls] = SAVED_TYPES_BY_TAG[tag] = SavedType(tag, fields, factory)
        return cls

    return register_class


def encode_object(
    value: Any,
    name: str,
    arrays: dict[str, np.ndarray],
    encode_unregistered: Callable[[Any, str, dict[str, np.ndarray]], Any],
) -> Any:
    """Return `value` as JSON data. Its arrays are added to `arrays`, under keys from `name`."""
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        arrays[name] = np.asarray(value)
        return {"device_array" if isinstance(value, jax.Array) else "host_array": name}
    if value is None or isinstance(value, int | float | str):
        return value

    def encode_child(child: Any, key: object) -> Any:
        return encode_object(child, f"{name}.{key}", arrays, encode_unregistered)

    if isinstance(value, tuple):
        return [encode_child(child, index) for index, child in enumerate(value)]
    if type(value) not in SAVED_TYPES_BY_CLASS:
        return encode_unregistered(value, name, arrays)
    tag, fields, _ = SAVED_TYPES_BY_CLASS[type(value)]
    return {"tag": tag, "fields": {key: encode_child(getattr(value, key), key) for key in fields}}


def encode_leaves(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Encode an unregistered pytree as its class name and its arrays, by their paths."""
    leaves = {name + path: np.asarray(leaf) for path, leaf in get_array_leaves(value).items()}
    arrays.update(leaves)
    return {"module": type(value).__name__, "name": name, "leaves": list(leaves)}


def get_array_leaves(tree: Any) -> dict[str, Any]:
    """Return the floating-point and integer arrays of `tree` by their key paths, in order."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): leaf for path, leaf in leaves if eqx.is_array(leaf)}
