"""From pytest's items to the cells that rules see."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pytest

from ...core.axes import AxisValue
from ...core.cell import CONFORMANCE_PREFIX, USUAL_VALUES, Cell
from ...core.device import DeviceInfo
from ...core.dtypes import dtype_name
from ...core.errors import BadInputError
from ...core.records import CellRecord
from ...core.status import Outcome
from ...devices import Device
from ...matrix import Verdict
from ...matrix.conditions.values import tokens_of
from ..config.configuration import merged_answers
from ..config.ids import Ids
from ..config.options import MARKER
from ..config.project import Project
from ..parametrizers import params_of
from .marker import KnownNames
from .param_devices import ParamDevices
from .parametrize import CaseToken, NamespaceToken, Plan, label, parametrize
from .sources import Sources

if TYPE_CHECKING:
    from ...cases import CaseSpec

_LONGEST_RECORDED_PARAM = 200


class Cells:
    """Plans marked tests as they are collected, and describes any item when it is asked to.

    Nothing is kept for each item, to save memory in suites of 100,000.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.ids = Ids(project.config)
        self.sources = Sources(self.ids)
        self._param_devices = ParamDevices(project)
        self._plans: dict[tuple[object, str], Plan] = {}
        self._children: dict[object, Sequence[pytest.Item | pytest.Collector]] = {}
        self._tests_in: dict[object, dict[str, list[pytest.Item]]] = {}
        self._known_names = {flag: KnownNames(project, conformance=flag) for flag in (False, True)}

    def known_names(self, cell_id: str) -> KnownNames:
        return self._known_names[cell_id.startswith(CONFORMANCE_PREFIX)]

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition
        test_id = self.ids.of(test)
        try:
            plan = parametrize(metafunc, self.project, self.known_names(test_id))
        except BadInputError as error:
            raise _in_marker(test, test_id, error) from None
        self._plans[test.parent, test.name] = plan

    def label(self, item: pytest.Item, why_one: str) -> Plan:
        """Plan a marked item that cannot be parametrized."""
        item_id = self.ids.of(item)
        try:
            marker = self.known_names(item_id).marker_of(item)
            return label(marker, self.project.only_device(marker.devices), self.project, why_one)
        except BadInputError as error:
            raise _in_marker(item, item_id, error) from None

    def remember(
        self, collector: pytest.Collector, children: Sequence[pytest.Item | pytest.Collector]
    ) -> None:
        self._children[collector] = tuple(children)

    def siblings(self, item: pytest.Item) -> Sequence[pytest.Item]:
        """All the cells of its test, selected or not. Empty if they are not known."""
        if "[" not in item.name:
            return [item]
        if item.parent not in self._tests_in:
            tests = self._tests_in[item.parent] = {}
            for child in self._children.pop(item.parent, ()):
                if isinstance(child, pytest.Item):
                    tests.setdefault(child.name.partition("[")[0], []).append(child)
        return self._tests_in[item.parent].get(item.name.partition("[")[0], ())

    def was_parametrized(self, item: pytest.Item) -> bool:
        return (item.parent, getattr(item, "originalname", item.name)) in self._plans

    def plan_of(self, item: pytest.Item) -> Plan | None:
        """``None`` for an unmarked test."""
        plan = self._plans.get((item.parent, getattr(item, "originalname", item.name)))
        if plan is None:
            if item.get_closest_marker(MARKER) is None:
                return None
            # A doctest inherits a module's marker, whose axes are for the functions there.
            if isinstance(item, pytest.DoctestItem):
                return self._with_single_values(item, None)
            return self.label(item, "this test is one cell")
        callspec = getattr(item, "callspec", None)
        if callspec is not None and any(mark.name == MARKER for mark in callspec.marks):
            return self._with_single_values(item, callspec.params.get("device"))
        return plan

    def _with_single_values(self, item: pytest.Item, device: object) -> Plan:
        marker = self.known_names(self.ids.of(item)).marker_of(item)
        single = {name: values for name, values in marker.axes.items() if len(values) == 1}
        project = self.project
        info = device.info if isinstance(device, Device) else project.only_device(marker.devices)
        return label(
            replace(marker, axes=single, only=None, without=frozenset(), sizes=()),
            info,
            project,
            "",
        )

    def cell_of(self, item: pytest.Item, case: CaseToken | None = None) -> Cell:
        """With `case`, the cell that the item would be if it had that case in place of its own."""
        plan, cell_id = self.plan_of(item), self.ids.of(item)
        params = self._params(item)
        if case is not None:
            before, _, after = cell_id.rpartition(params["case"].spec.id)
            cell_id, params["case"] = f"{before}{case.spec.id}{after}", case
        device, axes, needs = None, dict[str, AxisValue](), frozenset[str]()
        spec = None
        if plan is not None:
            device, axes, needs = plan.device, dict(plan.labels), plan.needs
            if isinstance(params.get("device"), Device):
                device = params["device"].info
                params["device"] = device.name
            if isinstance(params.get("xp"), NamespaceToken):
                del params["xp"]
            if isinstance(token := params.get("case"), CaseToken):
                spec = token.spec
                axes.update(token.axes)
                needs |= spec.needs
                params["case"] = spec.id
        markers = frozenset([mark.name for node in item.listchain() for mark in node.own_markers])
        device = device or self.project.primary
        marked, unfit = (False, None) if plan is None else (True, plan.unfit)
        sources = self.sources.of(item)
        axes.update(self._axes_among(params, cell_id, marked))
        cell = Cell(cell_id, device, axes, needs, markers, params, marked, unfit, sources)
        if spec is not None:
            return with_case(cell, spec)
        return cell if marked else self._as_the_matrix_says(cell)

    def subtest_of(self, cell: Cell, given: Mapping[str, object]) -> Cell:
        """The cell with a subtest's own parameters added."""
        axes = {**cell.axes, **dict(self._axes_among(given, cell.id, cell.marked))}
        cell = replace(cell, axes=axes, params={**cell.params, **given})
        return cell if cell.marked else self._as_the_matrix_says(cell)

    def device_of(self, native: object) -> DeviceInfo:
        """Return the device that a library's own device object stands for."""
        return self._param_devices.of(native)

    def _axes_among(
        self, params: Mapping[str, object], cell_id: str, marked: bool
    ) -> Iterator[tuple[str, AxisValue]]:
        names = self.known_names(cell_id).axes if marked else ("dtype",)
        for name, given in params.items():
            if name in names and (value := _axis_value(name, given)) is not None:
                yield name, value

    def _as_the_matrix_says(self, cell: Cell) -> Cell:
        """An unmarked cell with what the sections ``suite`` and ``labels`` say of it."""
        suite = self.project.matrix.suite
        if (given := suite.device_param(cell)) is not None:
            cell = replace(cell, device=self._param_devices.of(given))
        return suite.describe(cell)

    def _params(self, item: pytest.Item) -> dict[str, Any]:
        params = params_of(item)
        hook = self.project.config.hook.pytest_devmatrix_params
        if hook.get_hookimpls():
            params.update(merged_answers(hook, item=item))
        return params


def with_case(cell: Cell, spec: CaseSpec) -> Cell:
    """The cell with what rules may ask about its case, beyond axes and needs."""
    return replace(
        cell,
        sizes=spec.named_sizes,
        values=spec.values or USUAL_VALUES,
        options=spec.options_for_rules,
        may_pass=spec.is_drawn,
    )


def record_before_running(cell: Cell, verdict: Verdict) -> CellRecord:
    # A label or ``dtype_from`` may give an axis the name of an unrelated parameter.
    hidden = {*cell.axes, "device"} if cell.marked else _params_that_are_axes(cell)
    given = {name: value for name, value in cell.params.items() if name not in hidden}
    params, options = _recordable(given), _recordable(cell.options)
    unrecorded = [str(name) for name in given if name not in params]
    unrecorded += (f"options.{name}" for name in cell.options if name not in options)
    return CellRecord(
        cell.id,
        cell.device.name if cell.unfit is None else None,
        Outcome.NOT_RUN,
        verdict.status,
        rules=tuple(rule.id for rule in verdict.rules),
        axes=cell.axes,
        needs=tuple(sorted(verdict.needs)),
        marked=cell.marked,
        markers=tuple(sorted(cell.markers - {MARKER, "parametrize"})),
        params=params,
        sources=cell.sources,
        sizes=cell.sizes,
        values=cell.values,
        options=options,
        unrecorded=tuple(unrecorded),
        reason=verdict.reason if verdict.status.skips else None,
    )


def _params_that_are_axes(cell: Cell) -> set[str]:
    return {
        axis
        for axis, value in cell.axes.items()
        if _axis_value(axis, cell.params.get(axis)) == value
    }


def _in_marker(item: pytest.Item, item_id: str, error: BadInputError) -> BadInputError:
    file, _, name = item_id.partition("::")
    line = (item.reportinfo()[1] or 0) + 1
    return BadInputError(f"{file}:{line}: in the {MARKER} marker of {name}: {error}")


def _axis_value(axis: str, given: object) -> AxisValue | None:
    if axis == "dtype":
        return dtype_name(given)
    if isinstance(given, str):
        return str.__str__(given)[:]
    if isinstance(given, bool):
        return given
    if isinstance(given, Integral):
        return int(given)
    return float(given) if isinstance(given, float) and math.isfinite(given) else None


def _recordable(params: Mapping[str, object]) -> dict[str, Any]:
    """The parameters that a rule's ``params`` could spell, as plain JSON values."""
    plain = {}
    for name, value in params.items():
        try:
            plain[str(name)] = _plain(value, depth=3)
        except TypeError:
            continue
    return plain


def _plain(value: object, depth: int) -> Any:
    if value is None:
        return None
    if isinstance(value, str | list | tuple) and len(value) > _LONGEST_RECORDED_PARAM:
        raise TypeError
    if isinstance(value, list | tuple) and depth:
        return [_plain(element, depth - 1) for element in value]
    if isinstance(value, dict) and depth and len(value) <= _LONGEST_RECORDED_PARAM:
        if not all(isinstance(key, str) for key in value):
            raise TypeError
        return {key: _plain(element, depth - 1) for key, element in value.items()}
    if (plain := _axis_value("", value)) is not None or (plain := dtype_name(value)) is not None:
        return plain
    # An enum, a path, a function and the like, as a rule would spell it.
    for _, spelling in tokens_of(value):
        if (plain := _axis_value("", spelling)) is not None:
            return _plain(plain, depth=0)
    raise TypeError
