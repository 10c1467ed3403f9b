"""Checks that a device's switches for precision work. They run on real GPUs and on the fakes."""

import numpy as np

# A library may send a single product, a batch and a broadcast batch down three different paths.
BATCHES = [((), ()), ((2,), (2,)), ((2,), (1,))]


def assert_tf32_follows_the_cell(device, batch):
    rng = np.random.default_rng(0)
    # Large and aligned, so that a library that may use TF32 has no reason not to.
    a, b = (rng.normal(size=(*leading, 512, 512)).astype("float32") for leading in batch)
    exact = a.astype(float) @ b.astype(float)
    for precision in sorted(device.info.precisions):
        with device.activated(precision):
            product = device.to_numpy(device.asarray(a) @ device.asarray(b))
        error = np.abs(product - exact).max() / np.abs(exact).max()
        # Float32 rounds at 6e-8, and TF32 at 5e-4.
        least, most = (1e-5, 1e-2) if precision == "tf32" else (0, 1e-5)
        assert least < error < most, f"{precision} was asked for, but the error is {error:.1e}"


def assert_long_half_sums_are_rounded_once(device):
    rng = np.random.default_rng(0)
    # So thin a product can fill a GPU only if its sums are split.
    a, b = (rng.normal(size=shape).astype("float16") for shape in [(16, 16384), (16384, 16)])
    exact = a.astype(float) @ b.astype(float)
    with device.activated():
        product = device.to_numpy(device.asarray(a) @ device.asarray(b))
    # One rounding to float16, and float32's own error. A part that is rounded is off by about 0.01.
    np.testing.assert_allclose(product.astype(float), exact, rtol=2**-11, atol=5e-3)
