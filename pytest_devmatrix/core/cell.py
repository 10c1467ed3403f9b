"""One test on one device at one value of each of its axes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from .axes import AxisValue
from .device import DeviceInfo

CONFORMANCE_PREFIX = "pytest_devmatrix/conformance/"
USUAL_VALUES = "normal"
"""What rules and results call the regime of a case that names none."""
DRAWN = "drawn"
"""The first word in the id of a case that a search made."""

Size: TypeAlias = int | tuple[int, ...]
"""A tuple where one name holds for several axes, as a convolution's ``length`` does."""


@dataclass(frozen=True, slots=True)
class Cell:
    """All that a rule can see of a test."""

    id: str
    """The portable node id: from the rootdir, or for ``--pyargs`` from the top-level package."""
    device: DeviceInfo
    axes: Mapping[str, AxisValue] = field(default_factory=dict)
    """Values and labels; a dtype is its name in `DTYPES`."""
    needs: frozenset[str] = frozenset()
    """The capabilities that the marker or case names; the matrix adds those of ``needed_by``."""
    markers: frozenset[str] = frozenset()
    params: Mapping[str, object] = field(default_factory=dict)
    """Parameters as the test gets them: any objects, not always hashable or comparable."""
    marked: bool = True
    """Only a marked cell is skipped, with no rule, for a dtype or mode that its device lacks."""
    unfit: str | None = None
    """Why no device of the run fits this marked test, if none does; `device` is the primary."""
    sources: tuple[str, ...] = ()
    """Where the test is written: its function, and then the classes that it runs in or inherits
    from. Empty if the id, less its brackets, says it all."""
    sizes: Mapping[str, Size] = field(default_factory=dict)
    """The named sizes of its case."""
    values: str | None = None
    """The regime of its case's values; ``None`` if it has no case."""
    options: Mapping[str, object] = field(default_factory=dict)
    """The options of its case, and its ``view``."""
    may_pass: bool = False
    """Its case was drawn. Whoever wrote a ``broken`` rule may never have seen it, so a pass is no
    evidence that the rule is stale."""

    @property
    def is_drawn(self) -> bool:
        return self.values is not None and str(self.params.get("case")).startswith(f"{DRAWN}-")

    @property
    def in_conformance_suite(self) -> bool:
        return self.id.startswith(CONFORMANCE_PREFIX)
