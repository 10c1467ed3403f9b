import functools
import sys
import warnings
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support.devices import assumed

HOST = np.random.default_rng(0).normal(size=(4, 4))


def layers(xp):
    def run(x, weights, *, depth, finish):
        for _ in range(depth):
            x = xp.tanh(x @ weights["w"])
        return getattr(xp, finish)(x)

    return run


def torch_gradient(mode):
    device = assumed("torch-cpu")
    w = device.asarray(HOST).requires_grad_()
    run = device.wrap(layers(torch), mode)
    run(device.asarray(HOST), {"w": w}, depth=3, finish="sum").backward()
    return device.to_numpy(w.grad)


@pytest.fixture
def graphs(monkeypatch):
    """What torch.compile captured. Generating C++ from it is left out: that takes half a minute."""
    captured = []

    def capture(graph, inputs):
        captured.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=capture))
    return captured


@pytest.mark.usefixtures("graphs")
@pytest.mark.parametrize("mode", ["eager", "jit", "recompute", "offload"])
def test_jax_and_torch_give_the_eager_gradient_in_every_mode(mode):
    device = assumed("jax-cpu")
    with device.activated(), device.with_64_bits():
        x, run = device.asarray(HOST), device.wrap(layers(jnp), mode)
        gradient = jax.grad(lambda w: run(x, {"w": w}, depth=3, finish="sum"))(x)
    np.testing.assert_allclose(gradient, torch_gradient("eager"), rtol=1e-11)
    np.testing.assert_allclose(torch_gradient(mode), gradient, rtol=1e-11)


def test_torch_compiles_a_function_however_many_cells_did_before(graphs):
    def scale(x, text):
        return x * len(text)

    cells = torch._dynamo.config.recompile_limit + 2
    for cell in range(cells):
        assumed("torch-cpu").wrap(scale, "jit")(torch.ones(1), "x" * cell)
    assert len(graphs) == cells


def test_the_compilers_own_imports_raise_no_warning(monkeypatch, graphs):
    monkeypatch.delitem(sys.modules, "torch.utils.mkldnn", raising=False)
    assumed("torch-cpu").wrap(abs, "jit")
    with warnings.catch_warnings(action="error"):
        assert import_module("torch.utils.mkldnn").MkldnnLinear


def test_torch_recomputes_in_the_backward_pass():
    calls = []

    def square(x, debug):
        calls.append(debug)
        return x * x

    x = torch.ones(1, requires_grad=True)
    torch.autograd.grad(assumed("torch-cpu").wrap(square, "recompute")(x, debug="mine"), x)
    assert calls == ["mine", "mine"]


def test_torch_offloads_what_it_saves():
    x = torch.ones(1, device="meta", requires_grad=True)
    with pytest.raises(NotImplementedError, match="copy out of meta"):
        assumed("torch-cpu").wrap(torch.sin, "offload")(x)


def test_jax_traces_once_for_each_set_of_options():
    traces = []

    def scale(x, by):
        traces.append(by)
        return x

    run = assumed("jax-cpu").wrap(scale, "jit")
    unhashable = {1}
    for by in (1, 1, 1.0, True, "same", "same", None, unhashable, unhashable):
        run(jnp.ones(1), by)
    assert list(map(repr, traces)) == ["1", "1.0", "True", "'same'", "None", "{1}", "{1}"]


def test_jax_saves_less_under_recompute_and_saves_to_the_host_under_offload():
    device = assumed("jax-cpu")
    x = device.asarray(HOST, "float32")

    def saved(mode):
        run = device.wrap(layers(jnp), mode)
        _, backward = jax.vjp(lambda w: run(x, {"w": w}, depth=3, finish="sum"), x)
        return [array.sharding.memory_kind for array in jax.tree.leaves(backward)]

    assert len(saved("recompute")) < len(saved("eager"))
    assert "pinned_host" not in saved("eager")
    assert saved("offload").count("pinned_host") == 3


def test_eager_is_the_function_itself_and_a_missing_mode_is_named():
    device = assumed("numpy-cpu")
    assert device.wrap(len, "eager") is len
    with pytest.raises(ValueError, match="numpy-cpu has no mode jit; it has eager"):
        device.wrap(len, "jit")
    with pytest.raises(ValueError, match="unknown mode 'egaer'; did you mean 'eager'"):
        device.wrap(len, "egaer")
