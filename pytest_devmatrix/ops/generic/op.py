"""`Op`, which users give to ``pytest_devmatrix_ops``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

from ...cases.spec import OpDefinition
from ...core.errors import BadInputError
from ...core.ops import OpListing
from ..registry import OpEntry
from . import cases
from .description import describe
from .judging import judge_op
from .rehearsal import inexact_parts, rehearsed


class Op(OpEntry):
    """An op of your own. Its cases and its error bound follow from its reference.

    Parameters
    ----------
    name
        The value of the ``op`` axis. It replaces a built-in op of that name.
    reference
        Plain NumPy, which is called in float64. It returns an array or a tuple of arrays.
    shapes
        The dimensions of each array argument, as in ``{"x": "rows 2*d", "w": "d"}``. One name is
        one size, and ``""`` is a scalar. An array whose default is ``None`` is a need.
    sizes
        The values that a name may take, as a number, a list or a ``range``; by default any from 1.
    where
        Whether sizes go together: ``lambda heads, groups: heads % groups == 0``.
    options
        Each keyword's values. One that is not the reference's default is a need.
    values
        How to draw an argument: ``"positive"``, the name of one regime of values, a function
        ``f(rng, shape, sizes)``, or a mapping from regimes to those.
    vjp
        The gradients, as plain NumPy that takes the cotangent and then the reference's arguments.
        They must agree with finite differences of the reference.
    dtypes
        Names or groups.
    result_dtype
        If it is not the inputs'; a tuple for several results, where ``None`` keeps the default.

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
        sizes: Mapping[str, Iterable[int]] | None = None,
        where: Callable[..., object] | None = None,
        options: Mapping[str, Iterable[Any]] | None = None,
        values: Mapping[str, Any] | None = None,
        vjp: Callable[..., Any] | None = None,
        dtypes: Any = "floating",
        result_dtype: Any = None,
    ) -> None:
        try:
            self._description = describe(
                name, reference, shapes, sizes, where, options, values, vjp, dtypes, result_dtype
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
        op = OpDefinition(
            name=self.name,
            functions=description.functions,
            dtypes=description.dtypes,
            judge=partial(judge_op, description),
            quick=partial(cases.quick, description),
            more=cases.more,
            differentiable=inexact_parts,
            keeps_dtype=True,
            result_dtypes=description.result_dtypes,
        )
        return rehearsed(op)
