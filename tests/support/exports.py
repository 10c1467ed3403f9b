"""The vectors that the tests of ``export`` can afford."""

from pytest_devmatrix.export.selection import vectors


def affordable(op, dtypes=()):
    """An op's own cases, and in float32 the small ones that the catalogue derives."""
    found = vectors([op], dtypes)
    own = set(found[0].spec.definition.cases("quick"))
    return [x for x in found if x.spec in own or (x.dtype == "float32" and x.spec.cost < 20_000)]
