"""Keeping down the time and memory that JAX spends on compiling.

Called eagerly, JAX compiles each step of an op for each new shape, which takes far longer than the
arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax

from ...devices import Device, Kernel

_COMPILED_OPS = frozenset({"conv", "depthwise_conv", "max_pool", "avg_pool", "matmul"})
"""They have many shapes and no long loop, so one compilation for a whole call is much cheaper."""

_MOST_PROGRAMS = 800
_NO_OPTIMISING = "jax_disable_most_optimizations"

# A reference runs a few times on small arrays, so optimising it never pays.
_QUICK_ON_CPU = {
    "xla_backend_optimization_level": 0,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
}


def sped_up(device: Device, function: Kernel, op: str, is_native: bool) -> Kernel:
    """`function` with less compiling. Optimisations stay on for JAX's own kernels."""
    quickly = not is_native and device.platform == "cpu"
    # A program is compiled as its mode says.
    as_a_whole = op in _COMPILED_OPS or (is_native and op != "program")

    def call(*arguments: Any, **options: Any) -> Any:
        with _compiling(device, quickly=quickly):
            if not as_a_whole:
                return function(*arguments, **options)
            static = tuple(i for i, x in enumerate(arguments) if not isinstance(x, jax.Array))
            return _jit(function, static, tuple(options), quickly)(*arguments, **options)

    return call


@contextmanager
def _compiling(device: Device, *, quickly: bool) -> Iterator[None]:
    # JAX keeps thousands of them, at a megabyte and a dozen of Linux's 65,530 mappings each.
    if len(device.native.client.live_executables()) > _MOST_PROGRAMS:
        jax.clear_caches()
    before = jax.config.values.get(_NO_OPTIMISING)
    if before is None or not quickly:
        yield
        return
    jax.config.update(_NO_OPTIMISING, True)
    try:
        yield
    finally:
        jax.config.update(_NO_OPTIMISING, before)


@cache
def _jit(
    function: Callable[..., Any], positions: tuple[int, ...], names: tuple[str, ...], quickly: bool
) -> Any:
    return jax.jit(
        # Without the signature, JAX does not infer further static arguments from it.
        lambda *arguments, **options: function(*arguments, **options),
        static_argnums=positions,
        static_argnames=names,
        compiler_options=_cpu_options() if quickly else None,
    )


@cache
def _cpu_options() -> dict[str, Any] | None:
    """XLA's options come and go between releases, and it refuses one that it does not know."""
    try:
        jax.jit(lambda x: x + 1, compiler_options=_QUICK_ON_CPU)(0)
    except jax.errors.JaxRuntimeError:
        return None
    return _QUICK_ON_CPU
