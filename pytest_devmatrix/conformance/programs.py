"""Running a program on a device: in a mode, and under the library's own autodiff."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..cases.autodiff import autodiff_of, vjp_of
from ..cases.instance import instance_of
from ..core.errors import UnsupportedError
from ..devices import Device, Kernel
from ..judge import trees
from ..judge.closeness import assert_close
from ..judge.trees import Tree
from ..ops import builtin_op
from ..ops.programs.cases import PROGRAMS
from ..ops.programs.phases import Program, Scalar, dot
from .suite import require_namespace


class _Namespace:
    """The device's namespace, with the branch and the loop that the array API lacks."""

    def __init__(self, device: Device) -> None:
        self._xp, self.branch = device.xp, device.member("branch")
        self.accumulate = device.member("accumulate")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._xp, name)


def reason_to_skip(device: Device, mode: str, size: str | None) -> str | None:
    # A rule cannot say this, as it does not see which cases were asked for.
    if mode in device.member("slow_modes") and size != "full":
        return f"{mode} on {device.backend} is slow, so programs run in it under --dm-cases full"
    return None


def _in_mode(device: Device, program: Program, mode: str) -> Callable[[Tree, Tree], Tree]:
    code, xp = program.code, _Namespace(device)
    return device.wrap(lambda parameters, data: code(xp, parameters, data), mode)


def program_kernel(device: Device, name: str, phase: str, mode: str) -> Callable[..., Tree]:
    """Return the kernel to check. The mode wraps the program, and the autodiff wraps both."""
    require_namespace(device)
    # Made at the first call, since --dm-save can copy the making but not a compiled function.
    program = PROGRAMS[name]

    @cache
    def kernel() -> Kernel:
        return _kernel(device, program, phase, mode)

    return lambda *arguments, **options: kernel()(*arguments, **options)


def _kernel(device: Device, program: Program, phase: str, mode: str) -> Kernel:
    def gradient(function: Scalar, point: Tree) -> Tree:
        one = device.asarray(1.0, trees.flat(point)[0].dtype)
        return vjp_of(autodiff_of(device), function)(one, point)[0]

    def half_square_of_gradient(function: Scalar, point: Tree) -> Any:
        first = gradient(function, point)
        return dot(device.xp, first, first) / 2

    def hessian_times_gradient(function: Scalar, point: Tree) -> Tree:
        return gradient(partial(half_square_of_gradient, function), point)

    run = _in_mode(device, program, mode)
    kernel = program.phases(device.xp, run, gradient, hessian_times_gradient)[phase]
    quicker: Kernel = device.member("speed_up")(kernel, "program", mode == "jit")
    return quicker


def _ten_layers(device: Device, seed: int) -> Tree:
    (spec,) = (spec for spec in builtin_op("program").cases() if spec.id == "ten_layers")
    given = instance_of(spec, "float32", "forward", seed).arguments
    return trees.map_arrays(device.asarray, (given["parameters"], given["data"]))


def check_same_loss(device: Device, mode: str, seed: int) -> None:
    """Compare the ten-layer net's loss after training with that in eager mode on the device."""
    __tracebackhide__ = True
    parameters, data = _ten_layers(device, seed)
    loss, eager_loss = (
        program_kernel(device, "ten_layers", "backward", each)(parameters, data=data)["loss"]
        for each in (mode, "eager")
    )
    assert_close(loss, eager_loss)


def check_fewer_activations(device: Device, mode: str, seed: int) -> None:
    __tracebackhide__ = True
    require_namespace(device)
    parameters, data = _ten_layers(device, seed)

    def elements_saved(mode: str) -> int:
        run = _in_mode(device, PROGRAMS["ten_layers"], mode)
        saved = device.member("saved_activations")(
            lambda *arrays: run(trees.refill(parameters, arrays), data), trees.flat(parameters)
        )
        if saved is None:
            raise UnsupportedError(f"{device.backend} cannot tell what its autodiff saves")
        return sum(math.prod(x.shape) for x in saved)

    # The parameters and the data may stay, and they are well under half of it.
    saved, eager = elements_saved(mode), elements_saved("eager")
    if 2 * saved >= eager:
        raise AssertionError(
            f"{mode} saves {saved} elements for the backward pass, where eager saves {eager}"
        )
