"""Turning a marked test into its cells."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import pytest

from ...core.axes import AxisValue
from ...core.device import DeviceInfo
from ...core.dtypes import DTYPES, GROUPS
from ...core.errors import BadInputError
from ...core.garbage_collector import collector_paused
from ...devices import Device
from .. import compat
from ..config.project import Project
from ..config.settings import Settings
from .lost_values import check_values_have_cells
from .marker import KnownNames, Marker
from .sizes import check_memory, check_names

if TYPE_CHECKING:
    from ...cases import CaseSpec
    from ...cases.limits import Limits

_CASE_FILTERS = ("ndim", "layout")
_CHOOSE_CASES = ("op", "dtype", "phase")


# A parameter that needs an array library stays a token until its cell runs.
@dataclass(frozen=True, slots=True)
class NamespaceToken:
    device: Device


class DtypeToken(str):
    __slots__ = ()


@dataclass(frozen=True, slots=True, eq=False)
class CaseToken:
    spec: CaseSpec
    axes: Mapping[str, AxisValue]
    limits: Limits
    """The limits that its test's marker puts on cases, which shrinking must keep to."""


def case_axes(spec: CaseSpec, dtype: AxisValue, phase: AxisValue) -> dict[str, AxisValue]:
    axes = {"op": spec.op, "dtype": dtype, "phase": phase, "ndim": spec.ndim, "layout": spec.layout}
    return {name: value for name, value in axes.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Plan:
    """What all the cells of one marked test share."""

    labels: Mapping[str, AxisValue] = field(default_factory=dict)
    needs: frozenset[str] = frozenset()
    unfit: str | None = None
    """Why no present device fits, if none does."""
    device: DeviceInfo | None = None
    """The device of a test that is one cell."""


def label(marker: Marker, device: DeviceInfo, project: Project, why_one: str) -> Plan:
    """The plan of a test that is one cell, on a device that is already chosen."""
    _refuse_case_keywords(marker)
    unfit = None
    if marker.devices and not any(map(device.matches, marker.devices)):
        unfit = _why_unfit(marker.devices, f"but runs on {device.name}", project)
    return Plan(_labels(marker.axes, why_one), marker.needs, unfit, device=device)


def parametrize(metafunc: pytest.Metafunc, project: Project, known_names: KnownNames) -> Plan:
    marker = known_names.marker_of(metafunc.definition)
    filled = _filled_by_parametrize(metafunc)
    ours = frozenset({*known_names.axes, "device", "xp", "case"} - filled)
    _refuse_defaults(metafunc.function)
    reached, asked_widely = compat.reachable_arguments(metafunc, ours | filled)
    arguments = [name for name in reached if name in ours and name not in ("device", "xp")]
    values = {
        name: marker.axes.get(name) or known_names.defaults(name)
        for name in arguments
        if name != "case"
    }
    taken = {*arguments, *filled, *(("dtype", *_CASE_FILTERS) if "case" in arguments else ())}
    labels = _labels(
        {name: given for name, given in marker.axes.items() if name not in taken},
        "the test has no argument of that name",
    )

    if "case" in arguments:
        if clash := sorted(filled & {*_CHOOSE_CASES, *_CASE_FILTERS}):
            raise BadInputError(
                f"{clash[0]!r} chooses the cases, so give it in the marker, as {clash[0]}=[...], "
                "rather than through parametrize"
            )
        rows = list(_case_rows(arguments, values, marker, known_names, project.settings))
    else:
        _refuse_case_keywords(marker)
        rows = [
            ("-".join(map(str, row)), _with_tokens(arguments, row))
            for row in itertools.product(*values.values())
        ]

    # A test that fills `device` itself is one cell for each of its values.
    only = project.only_device(marker.devices) if "device" in filled else None
    offered = project.offered(marker.devices) if only is None else (only,)
    fitting = [d for d in offered if not marker.devices or any(map(d.matches, marker.devices))]
    if not fitting:
        compat.leave_one_item(metafunc)
        offered = offered if only else (*project.present, *offered)
        instead = f"and this run has {', '.join(dict.fromkeys(d.name for d in offered)) or 'none'}"
        unfit = _why_unfit(marker.devices or project.patterns, instead, project)
        return Plan(labels, marker.needs, unfit)

    # Module scope makes pytest sort the items, which is slow. So it is used only for tests whose
    # class or module fixtures ask for the device, or could do so through `request`.
    dynamic = "request" in reached
    wide = dynamic or not asked_widely.isdisjoint(("device", "xp"))
    names = [name for name in ("device", "xp") if name in ours]
    if "xp" in names and "xp" not in reached and not dynamic:
        names.remove("xp")
    metafunc.fixturenames.extend(name for name in names if name not in metafunc.fixturenames)
    if names:
        devices = list(map(project.device, fitting))
        metafunc.parametrize(
            names,
            [[d if name == "device" else NamespaceToken(d) for name in names] for d in devices],
            ids=[d.name if "device" in names else pytest.HIDDEN_PARAM for d in devices],
            scope="module" if wide else "function",
        )
    if arguments:
        ids, rows_of_values = zip(*rows, strict=True)
        metafunc.parametrize(arguments, rows_of_values, ids=ids, scope="function")
    compat.forget_replaced_fixtures(metafunc)
    return Plan(labels, marker.needs, device=only)


def _refuse_case_keywords(marker: Marker) -> None:
    if marker.only is not None:
        raise BadInputError("only= filters cases, so the test needs a 'case' argument")
    if marker.without:
        raise BadInputError("without= filters cases, so the test needs a 'case' argument")
    if marker.sizes:
        raise BadInputError("sizes= limits cases, so the test needs a 'case' argument")


def _refuse_defaults(function: Callable[..., object]) -> None:
    """Refuse a default for `device` or `xp`, since pytest would keep it in every device's cell."""
    for name, parameter in inspect.signature(function).parameters.items():
        if name in ("device", "xp") and parameter.default is not parameter.empty:
            raise BadInputError(f"the argument {name!r} has a default, which pytest would keep")


def _filled_by_parametrize(metafunc: pytest.Metafunc) -> frozenset[str]:
    filled: set[str] = set()
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
        filled.update(map(str.strip, names.split(",") if isinstance(names, str) else names))
    return frozenset(filled)


def _labels(axes: Mapping[str, Sequence[AxisValue]], why_one: str) -> dict[str, AxisValue]:
    for name, values in axes.items():
        if len(values) > 1:
            listed = ", ".join(map(str, values))
            raise BadInputError(f"{name}= must be one value, not {listed}: {why_one}")
    return {name: values[0] for name, values in axes.items()}


def _with_tokens(arguments: Sequence[str], row: Sequence[object]) -> tuple[object, ...]:
    pairs = zip(arguments, row, strict=True)
    return tuple(DtypeToken(value) if name == "dtype" else value for name, value in pairs)


def _why_unfit(patterns: Sequence[str], instead: str, project: Project) -> str:
    causes = (f"; {absent.name}: {absent.with_remedy}" for absent in project.absences(patterns))
    return f"it needs {' or '.join(patterns) or 'a device'}, {instead}{''.join(causes)}"


def _case_rows(
    arguments: Sequence[str],
    values: Mapping[str, Sequence[AxisValue]],
    marker: Marker,
    known_names: KnownNames,
    settings: Settings,
) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Yield each cell's id and values. An op gets only the dtypes and phases that it takes."""
    if "op" not in values and "op" not in marker.axes:
        raise BadInputError("a test with a 'case' argument needs op= in its marker")
    choices = {
        "dtype": known_names.defaults("dtype"),
        "phase": ("forward",),
        **marker.axes,
        **values,
    }
    if "dtype" not in marker.axes and known_names.axes["dtype"] == DTYPES:
        # An op that takes float8 or integers gets those cells without the marker naming them.
        choices["dtype"] = (*choices["dtype"], *GROUPS["float8"], *GROUPS["integer"])
    for op in marker.axes.get("op", ()):
        if op not in known_names.ops:
            raise BadInputError(
                f"op {op!r} has no catalogue of cases; return an Op of that name "
                "from pytest_devmatrix_ops in the root conftest.py"
            )
    # A name in a matrix's `axes` may be the project's own op, which has no cases.
    choices["op"] = [op for op in choices["op"] if op in known_names.ops]
    ops = [known_names.ops.definition(str(op)) for op in choices["op"]]
    check_names(marker.sizes, ops)
    crossed = [name for name in choices if name not in _CASE_FILTERS]
    shown = list(arguments)
    if "dtype" not in shown:
        shown.insert(shown.index("case"), "dtype")
    crossed.sort(key=lambda name: shown.index(name) if name in shown else -1)

    tokens: dict[tuple[AxisValue, ...], list[CaseToken]] = {}
    is_thinned = known_names.is_conformance and settings.cases == "quick"
    for combination in itertools.product(*(choices[name] for name in crossed)):
        row = dict(zip(crossed, combination, strict=True))
        key = tuple(row[name] for name in _CHOOSE_CASES)
        if key not in tokens:
            op, dtype, phase = map(str, key)
            tokens[key] = _select(op, dtype, phase, known_names, marker, settings)
        for token in filter(partial(_is_in_suite, row) if is_thinned else None, tokens[key]):
            cell = {**row, **token.axes, "case": token.spec.id}
            yield (
                "-".join(str(cell[name]) for name in shown if name in cell),
                _with_tokens(arguments, [token if n == "case" else cell.get(n) for n in arguments]),
            )
    check_values_have_cells(marker, ops, [t.axes for each in tokens.values() for t in each])


def _is_in_suite(row: Mapping[str, AxisValue], token: CaseToken) -> bool:
    from ...cases.selection import dtypes_in_quick_suite

    is_native = row.get("impl") == "native"
    return token.spec.is_listed or row["dtype"] in dtypes_in_quick_suite(
        token.spec, str(row["phase"]), is_native
    )


@collector_paused()
def _select(
    name: str, dtype: str, phase: str, known_names: KnownNames, marker: Marker, settings: Settings
) -> list[CaseToken]:
    from ...cases.limits import Limits
    from ...cases.search import drawn_cases
    from ...cases.selection import select

    op = known_names.ops.definition(name)
    ndims, layouts = (
        frozenset(marker.axes[axis]) if axis in marker.axes else None for axis in _CASE_FILTERS
    )
    sizes = tuple(limit for limit in marker.sizes if limit[0] in op.plainest.space.sizes)
    limits = Limits(
        ndims=ndims, layouts=layouts, only=marker.only, without=marker.without, sizes=sizes
    )
    specs = [
        *select(op, dtype, phase, settings.cases, limits),
        *drawn_cases(op, dtype, phase, settings.search, settings.seed, limits),
    ]
    check_memory(specs)
    return [CaseToken(spec, case_axes(spec, dtype, phase), limits) for spec in specs]
