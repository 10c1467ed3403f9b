"""Checking a kernel on the cases of an op, without pytest's cells."""

import numpy as np
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.core.arithmetic import VacuousBoundError


def check(spec, kernel, dtype="float32", phase="forward", device="numpy-cpu", **keywords):
    with np.errstate(all="ignore"):
        Case(spec, device_named(device), dtype=dtype, phase=phase).check(kernel, **keywords)


def failure(op, kernel, dtype="float32", phase="forward", **keywords):
    """Return the first failure among the op's small cases, or ``None`` if most of them pass."""
    specs = [spec for spec in cases_of(op, dtype=dtype, phase=phase) if spec.cost < 3000]
    skipped = []
    for spec in specs:
        try:
            check(spec, kernel, dtype, phase, **keywords)
        except VacuousBoundError:
            skipped.append(spec)
        except AssertionError as error:
            return f"{spec.id}: {error}"
    assert len(skipped) < len(specs) / 4
    return None
