"""Tries the kernels of `held_out` on quick cases, by our bound and by PyTorch's tolerances."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import torch

from pytest_devmatrix.cases.instance import instance_of
from pytest_devmatrix.core.arithmetic import declaration
from pytest_devmatrix.devices.host import rounded, to_host
from pytest_devmatrix.judge import trees

from .catalogue import cases_of
from .held_out import Mistake
from .kernels import device_named

DECLARATIONS = ("half_intermediates", "half_sums")


def instances(op, dtype, phase, seeds):
    for spec in cases_of(op.definition, dtype=dtype, phase=phase):
        # A view holds values like any other case's.
        if not spec.view:
            for seed in range(seeds):
                yield spec, instance_of(spec, dtype, phase, seed)


def tensor(x):
    return device_named("torch-cpu").asarray(x)


def in_torch(kernel, instance):
    arrays = [tensor(x) for x in instance.positional.values()]
    if "cotangent" not in instance.positional:
        return [to_host(kernel(*arrays, **instance.options))]
    cotangent, *arrays = arrays
    varied = [x.requires_grad_() for x in arrays if x.is_floating_point()]
    return list(
        map(to_host, torch.autograd.grad(kernel(*arrays, **instance.options), varied, cotangent))
    )


@cache
def _compiled(kernel, is_backward, options):
    import jax

    forward = partial(kernel, jax, **dict(options))

    def vjp(cotangent, *arrays):
        gradients = jax.vjp(forward, *arrays)[1](cotangent)
        return [g for g in gradients if g.dtype != jax.dtypes.float0]

    return jax.jit(vjp if is_backward else lambda *arrays: [forward(*arrays)])


def in_jax(kernel, instance):
    compiled = _compiled(kernel, "cotangent" in instance.positional, (*instance.options.items(),))
    return list(map(np.asarray, compiled(*instance.positional.values())))


def worst(expectation, result):
    return max(found.worst for found in expectation.comparisons(result))


def is_close(expectation, result):
    """By ``torch.testing.assert_close``, with its default tolerances and the same right answer."""
    for actual, exact, dtype in zip(result, expectation.expected, expectation.dtypes, strict=True):
        try:
            torch.testing.assert_close(
                tensor(actual), tensor(rounded(exact, dtype)), equal_nan=True
            )
        except AssertionError:
            return False
    return True


@dataclass
class Tally:
    """What became of a right kernel's calls."""

    calls: int = 0
    alarms: list[str] = field(default_factory=list)
    """The cases that fail under any declaration."""
    alarms_of_assert_close: int = 0
    declared: int = 0
    """How many of `DECLARATIONS` the kernel needs."""
    worst: float = 0.0

    def add(self, label, expectation, result):
        self.calls += 1
        self.alarms_of_assert_close += not is_close(expectation, result)
        multiple = worst(expectation, result)
        if expectation.problem.dtype != "float32":
            for count, name in enumerate(DECLARATIONS, 1):
                if multiple > 1:
                    multiple = worst(expectation.under(declared=declaration(name)), result)
                    self.declared = max(self.declared, count)
        self.worst = max(self.worst, multiple)
        if multiple > 1:
            self.alarms.append(f"{label}: {multiple:.3g} times the bound")


def try_right_kernels(held, dtype, seeds, tallies):
    """Adds to the tally of each library that `tallies` names."""
    for phase in held.op.definition.phases:
        for spec, instance in instances(held.op, dtype, phase, seeds):
            for library, tally in tallies.items():
                result = {"torch": in_torch, "jax": in_jax}[library](
                    getattr(held, library), instance
                )
                tally.add(f"{library} {dtype} {phase} {spec.id}", instance.ieee, result)


def try_mistakes(held, dtype):
    """Yields each mistake's name, whether our bound catches it, and whether assert_close does."""
    for name, given in held.mistakes.items():
        mistake = given if isinstance(given, Mistake) else Mistake(given)
        if dtype not in (mistake.dtypes or held.dtypes):
            continue
        ours = theirs = False
        for _, instance in instances(held.op, dtype, mistake.phase, 1):
            arrays = [tensor(x) for x in instance.positional.values()]
            if not mistake.is_narrow:
                arrays = [x.float() if x.is_floating_point() else x for x in arrays]
            found = trees.arrays(mistake.kernel(*arrays, **instance.options))
            result = [
                to_host(y.to(getattr(torch, wanted)))
                for (_, y), wanted in zip(found, instance.ieee.dtypes, strict=True)
            ]
            ours = ours or worst(instance.ieee, result) > 1
            theirs = theirs or not is_close(instance.ieee, result)
            if ours and theirs:
                break
        yield name, ours, theirs
