"""`Op`, which users give to ``pytest_devmatrix_ops``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

from ...cases.spec import OpDefinition
from ...core.errors import BadInputError
from ...core.ops import OpListing
from ..registry import OpEntry
from . import cases
from .description import Description, describe
from .judging import judge_op
from .references import inexact_parts
from .rehearsal import has_gradients, rehearsed, returned_arguments


class Op(OpEntry):
    """An op of your own. Its cases and its error bound follow from its reference.

    Parameters
    ----------
    name
        The value of the ``op`` axis. It replaces a built-in op of that name.
    reference
        A function in `library` that returns an array or a tuple of arrays. An argument that it
        changes in place is a result too.
    shapes
        The dimensions of each array argument, as in ``{"x": "rows 2*d", "w": "d"}``. One name is
        one size, and ``""`` is a scalar. An array whose default is ``None`` is a need. A dimension
        may be a formula, such as ``n+1`` or ``k//128``.
    library
        ``"torch"`` or ``"jax"``, whose references see the real dtypes and give their own gradients,
        or ``"numpy"``, whose references are called in float64 and int64.
    sizes
        The values that a name may take, as a number, a list or a ``range``; by default any from 1.
    where
        Whether sizes go together: ``lambda heads, groups: heads % groups == 0``.
    options
        Each keyword's values. One that is not the reference's default is a need.
    values
        How to draw an argument: ``"positive"``, the name of one regime of values, a function
        ``f(rng, shape, sizes)``, or a mapping from regimes to those. A function with a fourth
        argument gets the arrays drawn before its own.
    vjp
        The gradients, as a function that takes the cotangent and then the reference's arguments.
        They must agree with finite differences of the reference.
    dtypes
        Names or groups.
    argument_dtypes
        The arrays that keep a dtype of their own in every cell, as in ``{"scale": "float32"}``.
    result_dtype
        For a NumPy reference, if it is not the inputs'; a tuple for several results, where ``None``
        keeps the default.

    Examples
    --------
    >>> Op("cube", lambda x: x**3, shapes={"x": "rows columns"})
    <Op cube>
    """

    def __init__(
        self,
        name: str,
        reference: Callable[..., Any],
        *,
        shapes: Mapping[str, str],
        library: str = "numpy",
        sizes: Mapping[str, Iterable[int]] | None = None,
        where: Callable[..., object] | None = None,
        options: Mapping[str, Iterable[Any]] | None = None,
        values: Mapping[str, Any] | None = None,
        vjp: Callable[..., Any] | None = None,
        dtypes: Any = "floating",
        argument_dtypes: Mapping[str, Any] | None = None,
        result_dtype: Any = None,
    ) -> None:
        try:
            self._description = describe(
                *(name, reference, shapes, sizes, where, options, values, vjp),
                *(dtypes, result_dtype, library, argument_dtypes),
            )
        except BadInputError as error:
            raise BadInputError(f"op {name!r}: {error}") from None
        self.name = name
        self.listing = OpListing(name, self._description.needs)

    def __repr__(self) -> str:
        return f"<Op {self.name}>"

    @cached_property
    def definition(self) -> OpDefinition:
        description = self._description
        op = _defined(description)
        if "backward" in op.phases and not description.has_vjp and not has_gradients(op):
            forward = {"forward": description.functions["forward"]}
            op = _defined(replace(description, functions=forward))
        return rehearsed(op)


def _defined(description: Description) -> OpDefinition:
    description = replace(description, returned_too=cache(lambda: returned_arguments(op)))
    op: OpDefinition = OpDefinition(
        name=description.name,
        functions=description.functions,
        dtypes=description.dtypes,
        judge=partial(judge_op, description),
        quick=partial(cases.quick, description),
        more=cases.more,
        differentiable=partial(inexact_parts, description),
        keeps_dtype=True,
    )
    return op
