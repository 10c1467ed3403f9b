"""The cases that a marked test would get."""

from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.selection import select


def cases_of(op, *, dtype, phase="forward", size="quick", **filters):
    """The filters are a marker's: `ndims`, `layouts` and `only`."""
    limits = Limits(**{name: frozenset(v) for name, v in filters.items() if v is not None})
    return select(op, dtype, phase, size, limits)


def small_cases_of(op, **filters):
    """Without the large cases that the catalogue derives, which the built-in suite runs.

    A mistake that these catch is caught by default, and sweeping them takes a third of the time.
    """
    return [spec for spec in cases_of(op, **filters) if spec.is_listed or spec.work <= 10_000]
