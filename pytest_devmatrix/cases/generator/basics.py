"""The cases that try one thing each: a regime, a special size, a view or an option."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ..draw import VIEWS
from ..refit import nearest_case
from ..regimes import GENERAL_REGIMES
from ..spec import CaseList, CaseSpec, OpDefinition, distinct, each_axis

# About how many elements a case has, if its op lets the generator choose.
SMALL, MODEST, MEDIUM = 0, 300, 2000


class Variations:
    """Makes listed cases by changing an op's plainest one."""

    def __init__(self, plainest: CaseSpec) -> None:
        self.plainest, self.space = plainest, plainest.space
        self.names = names = list(plainest.sizes)
        self.small, self.modest, self.medium = map(plainest.sizes_holding, (SMALL, MODEST, MEDIUM))
        self.thin = {name: 2 if name in names[-3:] else 1 for name in names}
        self.all_options = {name: values[-1] for name, values in self.space.options.items()}
        own = [values for values in self.space.values if values not in GENERAL_REGIMES]
        self.extremes = [v for v in own if dataclasses.replace(plainest, values=v).is_extreme]
        self.regimes = [values for values in own if values not in self.extremes]

    def case(
        self,
        sizes: Mapping[str, int],
        firm: Mapping[str, int] | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        values: str | None = None,
        view: str | None = None,
        repeat: bool | None = None,
    ) -> CaseSpec | None:
        """Return the case that is nearest to `sizes`, and nearer still to `firm`, if there is one.

        By default only a small case is repeated, since each repeat needs a bound of its own.
        """
        spec = nearest_case(self.plainest, sizes, firm or {}, options or {})
        if (spec := spec and spec.replace(values=values, view=view)) is None:
            return None
        if repeat is None and (spec.is_extreme or (sizes and (firm or sizes != self.small))):
            repeat = False
        return dataclasses.replace(spec, is_listed=True, repeat=repeat)


def with_basics(*but: str) -> Callable[[CaseList], CaseList]:
    """Decorate an op's list of quick cases, so that it gets the basic ones after its first.

    `but` names the regimes, views and options that are not worth a case alone.
    """

    def completed(listed: CaseList, op: OpDefinition) -> list[CaseSpec]:
        own = list(listed(op))
        return distinct([own[0], *basics(own, but), *own[1:]])

    return lambda listed: partial(completed, listed)


def basics(own: Sequence[CaseSpec], but: Collection[str] = ()) -> Iterator[CaseSpec | None]:
    """Yield each basic case that none of an op's `own` cases stands in for."""
    vary = Variations(own[0])
    for values in vary.regimes:
        if values is None or values not in (*but, *(spec.values for spec in own)):
            yield vary.case(vary.medium, values=values)
    for name in vary.names:
        allowed = vary.space.sizes[name]
        special = {0} & {allowed[0]} if isinstance(allowed, range) else set(allowed)
        used = (each_axis(spec.sizes.get(name, ())) for spec in own)
        yield from (vary.case(vary.small, {name: n}) for n in sorted(special.difference(*used)))
    # A kernel may accept one view or option and no other, so each must come alone.
    settings = [_settings(spec, own[0]) for spec in own]
    for view in VIEWS:
        if view not in but and {"view": view} not in settings:
            yield vary.case(vary.small, view=view)
    for name, choices in vary.space.options.items():
        if name not in but and all(each.keys() != {name} for each in settings):
            yield from (vary.case(vary.medium, options={name: value}) for value in choices[1:])


def _settings(spec: CaseSpec, plainest: CaseSpec) -> dict[str, Any]:
    """Return the options and the view in which a case differs from the plainest."""
    usual = {**plainest.options, "view": None}
    return {k: v for k, v in {**spec.options, "view": spec.view}.items() if v != usual[k]}
