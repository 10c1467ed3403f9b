"""JAX's 64-bit mode in marked tests."""

import pytest

pytest.importorskip("jax")

OPS = """
    import numpy as np
    from pytest_devmatrix import Op

    def picking(name, start):
        return Op(
            name,
            lambda x, labels: (x[labels - start], np.argmax(x)),
            shapes={"x": "n", "labels": "n"},
            values={"labels": lambda rng, shape, sizes: start + rng.integers(0, sizes["n"], shape)},
            sizes={"n": [3]},
        )

    def pytest_devmatrix_ops():
        return [picking("small", 0), picking("large", 2**40)]
"""


TESTS = """
    import jax
    import jax.numpy as jnp

    @pytest.mark.devmatrix(dtype=["bfloat16", "int32", "int64", "complex128"])
    def test_a_dtype(device, dtype):
        wanted = "int64" if dtype in (jnp.int64, jnp.complex128) else "int32"
        assert jnp.asarray(0).dtype == device.asarray([0]).dtype == wanted

    @pytest.mark.devmatrix
    def test_no_dtype(device):
        assert jnp.asarray(0.0).dtype == device.asarray([0.0]).dtype == "float32"

    @pytest.mark.devmatrix(op=["small", "large"], dtype="float32", only=[])
    def test_labels_and_indices(op, case):
        start, dtype = (0, "int32") if op == "small" else (2**40, "int64")

        def kernel(x, labels):
            assert labels.dtype == jnp.asarray(0).dtype == dtype
            return x[labels - start], jnp.argmax(x)

        case.check(jax.jit(kernel))

    class TestTheUsersOwnMode:
        def setup_class(cls): jax.config.update("jax_enable_x64", True)
        def teardown_class(cls): jax.config.update("jax_enable_x64", False)

        @pytest.mark.devmatrix(dtype="float32")
        def test_is_kept(self, dtype):
            assert jnp.asarray(0).dtype == "int64"
"""


def test_a_kernel_sees_the_mode_only_where_it_needs_64_bits(suite):
    suite.write("conftest.py", OPS)
    suite.matrix(devices="[jax]")
    suite.tests(TESTS)
    ran = suite.run()
    assert (ran.status, set(ran.outcomes.values())) == (0, {"passed"}), ran.text
    assert len(ran.outcomes) >= 8
