"""The bounds that follow from references in JAX: right kernels pass, and nearby ones fail."""

import dataclasses
import functools

import numpy as np
import pytest

from pytest_devmatrix import check_kernel
from pytest_devmatrix.judge.front_ends import Reference

jax = pytest.importorskip("jax")
jnp, lax, nn = jax.numpy, jax.lax, jax.nn


@pytest.fixture(autouse=True, scope="module")
def _quick_compiling():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def normal(*shape, dtype="float32"):
    values = np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape)
    return jax.device_put(values.astype(dtype))


def off(function, factor=1.001):
    """The function with results that are slightly too large. It compiles nothing new."""
    return lambda *xs: jax.tree.map(
        lambda y: jax.device_put(np.asarray(y) * np.asarray(factor, y.dtype)), function(*xs)
    )


def recurrence(x, w):
    def step(state, row):
        return (lax.cond(row[0] > 0, jnp.tanh, jax.checkpoint(jnp.sin), state @ w + row),) * 2

    return lax.scan(step, jnp.zeros_like(x[0]), x, reverse=True)[1]


def pooled_convolution(x, w):
    y = lax.conv_general_dilated(x, w, (1,), "SAME", rhs_dilation=(2,))
    return lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 3), (1, 1, 2), "VALID")


REFERENCES = {
    "attention": (functools.partial(nn.dot_product_attention, is_causal=True), *[(1, 6, 2, 4)] * 3),
    "recurrence": (recurrence, (4, 3), (3, 3)),
    "pooled_convolution": (pooled_convolution, (1, 2, 9), (3, 2, 3)),
    "routing": (lambda x: lax.top_k(nn.gelu(x[np.array([1, 1, 3])]), 2)[0], (4, 9)),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_jax_itself_passes_and_a_result_that_is_slightly_off_fails(name):
    reference, *shapes = REFERENCES[name]
    args, kernel = [normal(*shape) for shape in shapes], jax.jit(reference)
    check_kernel(kernel, reference, args, gradients=True)
    with pytest.raises(AssertionError, match="result"):
        check_kernel(off(kernel), reference, args)


def many_primitives(x, counts):
    """Uses what we spell in NumPy, with the corners in which NumPy and JAX differ."""
    return [
        lax.pad(x, 7.0, [(-1, 2, 1), (1, -2, 0)]),
        lax.dynamic_update_slice(x, lax.dynamic_slice(x, (counts[0], 9), (2, 2)), (9, counts[1])),
        lax.reshape(x[::-1, 1::2], (2, 4), (1, 0)),
        jnp.einsum("bij,jbk->kbi", x.reshape(2, 2, 5), x.reshape(5, 2, 2)),
        *jnp.split(lax.cummax(x, 1, reverse=True), [2], 1),
        lax.cumlogsumexp(x, 0) * lax.cumprod(x, 1),
        *lax.sort((jnp.round(x), -x, x * x), num_keys=2),
        lax.round(counts / 2),
        lax.div(counts, -2) + lax.rem(counts, 4) + lax.shift_right_logical(counts, 28),
        (x * 200).astype("int8"),
        (x * 9).astype("float8_e4m3fn").astype("float32"),
        jnp.copysign(x, x[::-1]) % 0.75,
        lax.switch(counts[3] - 4, [jnp.cos, jnp.arctan], x).at[counts].subtract(x),
        jax.vmap(lambda y: lax.while_loop(lambda y: y < 9, lambda y: y * 1.7, y))(x[0] ** 2 + 1),
        jnp.abs(jnp.fft.rfft(x)),
    ]


def test_the_recorded_values_are_those_of_jax():
    args = normal(4, 5), jax.device_put(np.array([1, -3, 1, 5], "int32"))
    found = Reference("jax", many_primitives, ("float32", "int32")).followed(
        [np.asarray(args[0], float), np.asarray(args[1])]
    )
    wanted = jax.jit(many_primitives)(*args)
    assert found.dtypes == tuple(y.dtype.name for y in wanted)
    for values, y in zip(found.values, wanted, strict=True):
        np.testing.assert_allclose(values, y, rtol=2e-5, atol=1e-6, strict=False)


def test_the_scale_of_a_matrix_does_not_loosen_the_bound_of_a_solution():
    a = jax.device_put(1e7 * (np.asarray(normal(4, 4)) + 4 * np.eye(4, dtype="float32")))
    check_kernel(jnp.linalg.solve, jnp.linalg.solve, [a, normal(4, 2)])
    with pytest.raises(AssertionError):
        check_kernel(off(jnp.linalg.solve), jnp.linalg.solve, [a, normal(4, 2)])


def test_a_wrong_custom_gradient_fails():
    @jax.custom_vjp
    def kernel(x):
        return x * x

    kernel.defvjp(lambda x: (x * x, x), lambda x, g: (2.002 * x * g,))
    check_kernel(kernel, jnp.square, [normal(8)])
    with pytest.raises(AssertionError, match="d_x"):
        check_kernel(kernel, jnp.square, [normal(8)], gradients=True)


def test_a_complex_gradient_has_one_convention_on_both_sides():
    check_kernel(jax.jit(lambda x: x * x), lambda x: x**2, [normal(8) * (1 + 2j)], gradients=True)


def test_a_kernel_need_not_round_the_constants_that_jax_rounds():
    def reference(x):
        return (x * 0.1).astype("float32").sum()

    x = jnp.abs(normal(4096, dtype="bfloat16"))
    exact = jax.jit(lambda x: (x.astype("float32") * 0.1).sum())
    check_kernel(exact, reference, [x])
    check_kernel(reference, reference, [x])
    with pytest.raises(AssertionError):
        check_kernel(off(exact, 1.04), reference, [x])


def test_a_kernel_may_keep_in_16_bits_the_sums_that_jax_keeps_so():
    def reference(x):
        return jnp.cumsum(x), lax.reduce_window(x, 0.0, lax.add, (6,), (2,), "SAME")

    x, kernel = normal(200, dtype="bfloat16"), jax.jit(reference)
    check_kernel(kernel, reference, [x])
    with pytest.raises(AssertionError):
        check_kernel(off(kernel, 1.25), reference, [x])


def test_both_sides_see_real_dtypes_and_weak_types():
    seen = set()

    def scaled(x, scale):
        seen.add((x.dtype.name, (x * scale).dtype.name, jnp.arange(1).dtype.name))
        return x * scale

    check_kernel(scaled, scaled, [normal(8, dtype="bfloat16"), jnp.asarray(3.0)])
    assert seen == {("bfloat16", "bfloat16", "int32")}


def test_python_may_read_lengths_masks_and_numbers():
    def reference(x, lengths):
        kept = x[: int(lengths[0])] if x.max() > 0 else x
        return kept[kept > 0] / float(x.sum())

    def kernel(x, lengths):
        kept = np.asarray(x)[:5]
        return jax.device_put(kept[kept > 0] / np.asarray(x).sum())

    args = normal(8), jax.device_put(np.array([5], "int32"))
    check_kernel(kernel, reference, args)
    with pytest.raises(AssertionError):
        check_kernel(off(kernel), reference, args)


@jax.jit
def through_a_callback(x):
    return jax.pure_callback(np.sin, x, x)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (lambda x: x * jax.random.bernoulli(jax.random.key(0)), r"random.*bernoulli.*mask"),
        (lambda x: jnp.asarray(np.sin(x)), r"conversion to NumPy.*np\.sin"),
        (through_a_callback, r"pure_callback.*in through_a_callback"),
        (lambda x: x if (x * 3).sum() > 3 * x.sum() else -x, r"could change the outcome"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name_and_line(reference, message):
    with pytest.raises(ValueError, match=f"(?s){message}") as raised:
        check_kernel(lambda x: x, reference, [normal(8)])
    assert __file__ in str(raised.value)


def test_an_array_that_the_reference_caches_is_refused():
    table = functools.cache(lambda: jnp.cos(jnp.arange(8.0)))
    with pytest.raises(ValueError, match="an earlier call of the reference"):
        check_kernel(lambda x: x, lambda x: x * table(), [normal(8)])


def test_a_donated_argument_must_be_listed():
    kernel, x = jax.jit(jnp.square, donate_argnums=0), normal(8)
    check_kernel(kernel, kernel, [x], overwrites=[0])
    with pytest.raises(AssertionError, match=r"(?s)donated.*overwrites"):
        check_kernel(kernel, jnp.square, [x])
    assert not x.is_deleted()


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Scaled:
    values: jax.Array
    scale: jax.Array


def test_a_registered_pytree_may_be_an_argument_or_a_result():
    def reference(x):
        return Scaled(x.values * x.scale, x.scale)

    def forgetful(x):
        return reference(Scaled(x.values, lax.stop_gradient(x.scale)))

    x = Scaled(normal(8), normal(8) + 3)
    check_kernel(reference, reference, [x], gradients=True)
    with pytest.raises(AssertionError, match=r"d_x\.scale"):
        check_kernel(forgetful, reference, [x], gradients=True)
    with pytest.raises(AssertionError, match="values"):
        check_kernel(off(reference), reference, [x])
