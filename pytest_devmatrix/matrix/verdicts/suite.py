"""What a matrix says of a suite that has no markers: where its devices, dtypes and ops are."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...core.axes import AxisValue
from ...core.cell import Cell
from ...core.dtypes import dtype_name
from ...core.errors import BadInputError
from ..conditions.params import ABSENT, look_up
from ..conditions.values import tokens_of
from .index import Index
from .rules import Rule


@dataclass(frozen=True, slots=True, eq=False)
class Label(Rule):
    """A label picks tests as a rule does, but gives them axes and needs, and no status."""

    axes: Mapping[str, AxisValue] = field(default_factory=dict)
    needs: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Suite:
    device_from: tuple[str, ...] = ()
    """The names of parameters. The first that a test has gives its device."""
    dtype_from: tuple[str, ...] = ()
    op_from: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()

    def device_param(self, cell: Cell) -> object:
        """Return the value that stands for an unmarked cell's device, or ``None``."""
        given = (look_up(name, cell.params) for name in self.device_from)
        return next((value for value in given if value is not ABSENT and value is not None), None)

    def describe(self, cell: Cell) -> Cell:
        """Give an unmarked cell the dtype and op that its parameters name, and then its labels."""
        for axis, names, name_of in (
            ("dtype", self.dtype_from, dtype_name),
            ("op", self.op_from, _op_name),
        ):
            for name in names:
                given = look_up(name, cell.params)
                if given is not ABSENT and (value := name_of(given)):
                    cell = replace(cell, axes={**cell.axes, axis: value})
                    break
        return self._labelled(cell) if self.labels else cell

    def _labelled(self, cell: Cell) -> Cell:
        givers: dict[str, Label] = {}
        needs = cell.needs
        for label in self._index.verdict(cell, None).rules:
            assert isinstance(label, Label)
            needs |= label.needs
            for axis, value in label.axes.items():
                if (first := givers.setdefault(axis, label)).axes[axis] != value:
                    raise BadInputError(
                        f"{label.where}: this label gives {cell.id} the {axis} {value}, but the "
                        f"one at {first.where} gives it {first.axes[axis]}; narrow one of them, "
                        "for example with 'unless'"
                    )
        axes = {axis: label.axes[axis] for axis, label in givers.items()}
        return replace(cell, axes={**axes, **cell.axes}, needs=needs)

    @cached_property
    def _index(self) -> Index:
        return Index(self.labels, ())


def _op_name(given: object) -> str | None:
    """Return the text that stands for an op: a text itself, or a function's or an enum's name."""
    return next((str(value) for kind, value in tokens_of(given) if kind == "text"), None)
