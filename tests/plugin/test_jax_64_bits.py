"""A kernel sees JAX's 64-bit mode only where it needs 64 bits."""

import pytest

jax = pytest.importorskip("jax")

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


@pytest.fixture(autouse=True)
def _with_the_real_jax(suite):
    suite.write("conftest.py", OPS)
    suite.matrix(devices="[jax]")


def test_the_cells_dtype_decides_the_mode(suite):
    suite.tests("""
        import jax.numpy as jnp

        @pytest.mark.devmatrix(dtype=["bfloat16", "int32", "int64", "complex128"])
        def test_mode(device, dtype):
            wanted = "int64" if dtype in (jnp.int64, jnp.complex128) else "int32"
            assert jnp.asarray(0).dtype == device.asarray([0]).dtype == wanted

        @pytest.mark.devmatrix
        def test_no_dtype(device):
            assert jnp.asarray(0.0).dtype == device.asarray([0.0]).dtype == "float32"
    """)
    ran = suite.run()
    assert list(ran.outcomes.values()) == ["passed"] * 5, ran.text


def test_the_users_own_mode_is_kept(suite):
    suite.tests("""
        import jax.numpy as jnp

        @pytest.mark.devmatrix(dtype="float32")
        def test_mode(dtype):
            assert jnp.asarray(0).dtype == "int64"
    """)
    with jax.enable_x64(True):
        ran = suite.run()
    assert list(ran.outcomes.values()) == ["passed"], ran.text


def test_labels_and_indices_need_64_bits_only_if_their_values_do(suite):
    suite.tests("""
        import jax.numpy as jnp

        @pytest.mark.devmatrix(op=["small", "large"], dtype="float32", only=[])
        def test_it(case):
            start, dtype = (0, "int32") if case.op == "small" else (2**40, "int64")

            def kernel(x, labels):
                assert labels.dtype == jnp.asarray(0).dtype == dtype
                return x[labels - start], jnp.argmax(x)

            case.check(kernel)
    """)
    ran = suite.run()
    assert set(ran.outcomes.values()) == {"passed"}, ran.text
