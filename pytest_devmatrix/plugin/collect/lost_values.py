"""Refusing a marker that names a value for which its test would get no cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...core.axes import AxisValue
from ...core.errors import BadInputError
from .marker import Marker

if TYPE_CHECKING:
    from ...cases import OpDefinition

_AXES_OF_A_CASE = ("dtype", "phase", "ndim", "layout", "op")


def check_values_have_cells(
    marker: Marker, ops: Sequence[OpDefinition], cells: Sequence[Mapping[str, AxisValue]]
) -> None:
    """A group of dtypes, and an axis that the marker leaves open, narrow to what the ops take."""
    lost = [
        (axis, value)
        for axis in _AXES_OF_A_CASE
        for value in marker.axes.get(axis, ())
        if axis != "dtype" or value in marker.outright_dtypes
        if not any(cell.get(axis) == value for cell in cells)
    ]
    for axis, value in lost:
        own = [op for op in ops if axis != "op" or op.name == value]
        if why := _lacking({axis: [value]} if axis != "op" else marker.axes, own):
            raise BadInputError(f"{axis}={value!r} gives no cell: {why}")
    if not cells:
        raise BadInputError(f"no case is left by {_filters(marker)}")
    if lost:
        axis, value = lost[0]
        raise BadInputError(f"{axis}={value!r} gives no cell: none is left by {_filters(marker)}")


def _lacking(wanted: Mapping[str, Sequence[AxisValue]], ops: Sequence[OpDefinition]) -> str | None:
    """Why these ops have no case at all with one of the wanted values of some axis."""
    if not ops:
        return None
    cases = [spec for op in ops for spec in op.cases()]
    taken: Mapping[str, Sequence[AxisValue | None]] = {
        "dtype": [dtype for op in ops for dtype in op.dtypes],
        "phase": [phase for op in ops for phase in op.phases],
        "ndim": [spec.ndim for spec in cases],
        "layout": [spec.layout for spec in cases],
    }
    for axis, values in taken.items():
        if axis in wanted and set(values).isdisjoint(wanted[axis]):
            names = " and ".join(op.name for op in ops)
            own = ", ".join(str(value) for value in dict.fromkeys(values) if value is not None)
            has = f"only the {axis} {own}" if own else f"no {axis}"
            remedy = "; give the Op a vjp, or a library" * (
                axis == "phase" and "backward" in wanted[axis]
            )
            return f"the cases of {names} have {has}{remedy}"
    return None


def _filters(marker: Marker) -> str:
    given = {**marker.axes, **({} if marker.only is None else {"only": sorted(marker.only)})}
    if marker.without:
        given["without"] = sorted(marker.without)
    listed = ", ".join(f"{name}={list(values)}" for name, values in given.items())
    return listed + (f", sizes={dict(marker.sizes)}" if marker.sizes else "")
