"""Every public name is documented, and its example runs with its jaxtyping shapes checked."""

import doctest
import functools
import inspect
import re
from annotationlib import Format
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from beartype import BeartypeConf, beartype
from jaxtyping import TypeCheckError, jaxtyped
from matplotlib import pyplot

import spectralreg as sr
from spectralreg import commands, nonlinear, plotting

EXAMPLE_GLOBALS = {
    "jax": jax,
    "jnp": jnp,
    "np": np,
    "sr": sr,
    "commands": commands,
    "nonlinear": nonlinear,
    "plotting": plotting,
}
PUBLIC = {
    f"{module.__name__}.{name}": (module, name)
    for module in (sr, nonlinear, plotting, commands)
    for name in module.__all__
    if inspect.isclass(value := getattr(module, name)) or inspect.isroutine(inspect.unwrap(value))
}
each_public_name = pytest.mark.parametrize(("module", "name"), PUBLIC.values(), ids=PUBLIC)
check_types = jaxtyped(typechecker=beartype(conf=BeartypeConf(is_pep484_tower=True)))


def list_public_methods(cls):
    """Return the constructor, the call and the public methods that `cls` itself defines."""
    members = {name: getattr(value, "method", value) for name, value in vars(cls).items()}
    return {
        name: value
        for name, value in members.items()
        if inspect.isfunction(value) and (name in ("__init__", "__call__") or name[0] != "_")
    }


def add_shape_checks(function, calls):
    """Return `function` with its annotations checked at run time. It appends to `calls`."""

    @functools.wraps(inspect.unwrap(function))
    def record(*arguments, **options):
        calls.append(function)
        return function(*arguments, **options)

    # beartype resolves `Self` only when it decorates a whole class.
    signature = inspect.signature(function)
    if signature.return_annotation is Self:
        record.__annotations__ = inspect.get_annotations(function) | {"return": object}
        record.__signature__ = signature.replace(return_annotation=object)
    return check_types(record)


@each_public_name
def test_docstring_has_all_sections(module, name):
    value = getattr(module, name)
    docstring = inspect.cleandoc(value.__doc__)
    if inspect.isclass(value):
        assert re.search(r"^(Args|Attributes|Examples):", docstring, re.MULTILINE)
        return
    for parameter in inspect.signature(value).parameters:
        assert re.search(rf"^    \**{parameter}: ", docstring, re.MULTILINE), parameter
    returns_value = inspect.signature(value).return_annotation is not None
    for section in ("Raises", "Examples", *["Returns"] * returns_value):
        assert f"\n{section}:\n" in docstring


@each_public_name
def test_array_annotations_have_shapes(module, name):
    value = getattr(module, name)
    functions = list_public_methods(value).values() if inspect.isclass(value) else [value]
    for function in functions:
        annotations = inspect.get_annotations(inspect.unwrap(function), format=Format.STRING)
        for parameter, annotation in annotations.items():
            unshaped = re.sub(r"\w+\[[\w.]+, ['\"].*?['\"]\]", "", annotation)
            assert not re.search(r"\b(Array|ArrayLike|ndarray)\b", unshaped), (function, parameter)


@each_public_name
def test_example_runs_with_checked_shapes(module, name, tmp_path, monkeypatch, float32):
    value, calls = getattr(module, name), []
    if inspect.isclass(value):
        for method_name, method in list_public_methods(value).items():
            monkeypatch.setattr(value, method_name, add_shape_checks(method, calls))
    else:
        monkeypatch.setattr(module, name, add_shape_checks(value, calls))
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(value.__doc__, EXAMPLE_GLOBALS, name, None, 0)
    failures = []
    doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=failures.append)
    pyplot.close("all")
    assert not failures, "".join(failures)
    assert calls or inspect.isclass(value)


def test_shape_checks_reject_a_wrong_shape():
    checked = add_shape_checks(sr.tikhonov, [])
    with pytest.raises(TypeCheckError):
        checked(np.ones(3, complex), 1.0)
