"""The programs say what their names do, their references are right, and their bounds can fail."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.catalogue import cases_of
from support.devices import assumed
from support.kernels import device_named

import reference_ops
from pytest_devmatrix import cases
from pytest_devmatrix.cases.instance import instance_of
from pytest_devmatrix.conformance import programs as running
from pytest_devmatrix.export import npz
from pytest_devmatrix.export.selection import vectors
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.ops.programs import phases as program_phases
from pytest_devmatrix.ops.programs.cases import PROGRAMS

SPECS = {spec.id: spec for spec in cases_of(builtin_op("program"), dtype="float64")}
DTYPES = ("float32", "float64")
CELLS = [(name, phase) for name, spec in SPECS.items() for phase in spec.functions]


def problem_of(name, phase="forward"):
    return instance_of(SPECS[name], "float64", phase, 0).ieee.problem


def check(name, phase, dtype, change=lambda kernel: kernel):
    device = device_named("torch-cpu")
    kernel = running.program_kernel(device, name, phase, "eager")
    cases.Case(SPECS[name], device, dtype=dtype, phase=phase).check(change(kernel))


def conv_in_torch(x, w):
    """The taps of the first spatial axis vary slowest down the rows of w."""
    spatial = x.ndim - 2
    kernel = w.reshape(*[3] * spatial, x.shape[-1], -1).movedim((-1, -2), (0, 1))
    conv = (F.conv1d, F.conv2d)[spatial - 1]
    return conv(x.movedim(-1, 1), kernel, padding="same").movedim(1, -1)


def ten_layers_in_torch(p, data):
    x = data["x"]
    for layer in p["layers"]:
        x = F.relu(conv_in_torch(x, layer["w"]) * layer["scale"])
    return F.mse_loss(x, data["target"], reduction="sum") / len(x)


IN_TORCH = {
    "linear_bias": lambda p, data: F.linear(p["x"], p["w"].T, p["b"]),
    "softmax_cross_entropy": lambda p, data: F.cross_entropy(
        p["x"], data["labels"][:, 0], reduction="none"
    )[:, None],
    "local_response_norm": lambda p, data: F.local_response_norm(
        p["x"][..., None], 3, alpha=1.5, beta=0.75, k=2
    )[..., 0],
    "embedding": lambda p, data: F.embedding(data["ids"], p["table"]) @ p["w"],
    "batch_norm": lambda p, data: F.batch_norm(
        p["x"], None, None, p["scale"], p["b"], training=True, eps=1e-3
    ),
    "conv": lambda p, data: torch.tanh(conv_in_torch(p["x"], p["w"]) + p["b"]),
    "branch_true": lambda p, data: p["x"] @ p["w"],
    "branch_false": lambda p, data: p["x"] ** 2,
    "indexed_branch_true": lambda p, data: p["x"][:1] @ p["w"],
    "indexed_branch_false": lambda p, data: p["x"][2:] ** 2,
    "padded_sequences": lambda p, data: torch.stack(
        [torch.tanh(x @ p["w"] + p["b"]).sum(0) for x in p["sequences"]]
    ),
    "ten_layers": ten_layers_in_torch,
}


@pytest.mark.parametrize("name", IN_TORCH)
def test_a_program_agrees_with_pytorchs_own_layers(name):
    problem = problem_of(name)
    given = trees.map_arrays(torch.tensor, problem.arguments)
    expected = IN_TORCH[name](given["parameters"], given["data"])
    np.testing.assert_allclose(problem.expected, expected.numpy(), atol=1e-12, rtol=0, strict=True)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("stacked_lstm", reference_ops.LSTMCell), ("stacked_gru", reference_ops.GRUCell)],
)
def test_the_recurrent_programs_agree_with_the_reference_cells(name, cell):
    problem = problem_of(name)
    layers, data = problem.arguments["parameters"]["layers"], problem.arguments["data"]
    stack = reference_ops.StackedCells([cell(**layer) for layer in layers])
    outputs, state = reference_ops.rnn(stack, data["x"], mask=data["mask"])
    _, h = next(trees.arrays(state[-1]))
    loss = (np.sum((outputs - data["target"]) ** 2) + np.sum(h**2)) / len(h)
    assert problem.expected == pytest.approx(loss, rel=1e-13)


def test_training_agrees_with_two_steps_of_pytorchs_optimiser():
    problem = problem_of("ten_layers", "backward")
    p = trees.map_arrays(partial(torch.tensor, requires_grad=True), problem.arguments["parameters"])
    data = trees.map_arrays(torch.tensor, problem.arguments["data"])
    optimiser = torch.optim.SGD([x for _, x in trees.arrays(p)], program_phases.LEARNING_RATE)
    before = ten_layers_in_torch(p, data).item()
    for _ in range(2):
        optimiser.zero_grad()
        ten_layers_in_torch(p, data).backward()
        optimiser.step()
    after = ten_layers_in_torch(p, data).item()
    assert problem.expected["loss"] == pytest.approx(after, rel=1e-9)
    assert abs(after - before) > 0.01 * before


def test_differences_give_a_known_hessian_times_gradient():
    x = np.array([0.5, -1.0, 2.0])
    product = program_phases.SMOOTH.hessian_times_gradient(lambda p: np.sin(p[0]).sum(), [x])
    np.testing.assert_allclose(product[0], -np.sin(x) * np.cos(x), atol=1e-10, rtol=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pytorchs_autodiff_passes(dtype):
    for name, phase in CELLS:
        check(name, phase, dtype)


def with_bits(bits, x):
    if not x.is_floating_point():
        return x
    mantissa, exponent = torch.frexp(x)
    return torch.ldexp(torch.round(mantissa * 2.0**bits) / 2.0**bits, exponent)


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 11), ("float64", 21)])
def test_a_loss_of_precision_fails_every_program_in_every_phase(dtype, bits):
    def lossy(kernel):
        def scaled(*arguments, **options):
            return trees.map_arrays(lambda y: y * (1 + 2.0**-bits), kernel(*arguments, **options))

        return scaled

    for name, phase in CELLS:
        with pytest.raises(AssertionError, match="elements are off"):
            check(name, phase, dtype, lossy)


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 11), ("float64", 24)])
@pytest.mark.parametrize(
    ("name", "phase"),
    [("linear", "backward"), ("conv", "second_order"), ("ten_layers", "backward")],
)
def test_operands_rounded_to_the_next_lower_precision_fail(name, phase, dtype, bits):
    def rounded(kernel):
        return lambda *xs, **data: kernel(*trees.map_arrays(partial(with_bits, bits), xs), **data)

    with pytest.raises(AssertionError, match="elements are off"):
        check(name, phase, dtype, rounded)


def keeping_value(right, wrong):
    """The value of `right`, with the gradient of `wrong`."""
    return wrong + (right - wrong).detach()


def take_that_scatters_once(x, ids, axis):
    first = torch.tensor([i not in ids[:at] for at, i in enumerate(ids)])
    return torch.where(first[:, None], x[ids], x[ids].detach())


def tanh_without_curvature(x):
    y = torch.tanh(x).detach()
    return keeping_value(y, x * (1 - y * y))


def where_that_leaks(condition, a, b):
    return keeping_value(torch.where(condition, a, b), a)


class Patched:
    """A namespace with some of its functions replaced."""

    def __init__(self, xp, **functions):
        self.__dict__.update(functions)
        self.xp = xp

    def __getattr__(self, name):
        return getattr(self.xp, name)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "phase", "function", "faulty"),
    [
        ("embedding", "backward", "take", take_that_scatters_once),
        (
            "stack_axis1",
            "backward",
            "stack",
            lambda xs, axis: torch.stack([*xs[:2], xs[2].detach()], axis),
        ),
        (
            "concat_axis0",
            "backward",
            "concat",
            lambda xs, axis: keeping_value(torch.cat(xs, axis), torch.cat(xs, axis).flip(axis)),
        ),
        ("batch_norm", "backward", "mean", lambda x, **_: x.detach().mean(0, keepdim=True)),
        ("padded_sequences", "backward", "where", where_that_leaks),
        ("ten_layers", "backward", "where", where_that_leaks),
        ("stacked_lstm", "backward", "where", where_that_leaks),
        ("stacked_gru", "backward", "where", where_that_leaks),
        ("dense", "second_order", "tanh", tanh_without_curvature),
        ("conv", "second_order", "tanh", tanh_without_curvature),
    ],
)
def test_a_wrong_derivative_fails_its_phase_alone(
    name, phase, function, faulty, dtype, monkeypatch
):
    code = PROGRAMS[name].code
    planted = replace(
        PROGRAMS[name], code=lambda xp, *rest: code(Patched(xp, **{function: faulty}), *rest)
    )
    monkeypatch.setattr(running, "PROGRAMS", {name: planted})
    check(name, "forward" if phase == "backward" else "backward", dtype)
    with pytest.raises(AssertionError, match="elements are off"):
        check(name, phase, dtype)


def test_npz_holds_every_program_and_each_of_its_phases(tmp_path):
    found = {vector.spec.id: vector for vector in vectors(["program"], ["float64"])}
    assert found.keys() == PROGRAMS.keys()
    for name in ("indexed_branch_true", "dense", "stacked_gru"):
        ((path, content),) = npz.files_of(found[name]).items()
        (tmp_path / path).write_bytes(content)
        with np.load(tmp_path / path) as archive:
            assert tuple(json.loads(archive["meta"].tobytes())["phases"]) == tuple(
                SPECS[name].functions
            )
            for phase in SPECS[name].functions:
                expectation = instance_of(SPECS[name], "float64", phase, 0).ieee
                for key, expected in zip(expectation.names, expectation.expected, strict=True):
                    np.testing.assert_array_equal(archive[f"{phase}/expected/{key}"], expected)
                    assert (archive[f"{phase}/bound/{key}"] > 0).all()


@pytest.mark.parametrize(
    ("check_mode", "checkpoint"),
    [
        (running.check_fewer_activations, lambda f, *xs, **_: f(*xs)),
        (running.check_same_loss, lambda f, *xs, **_: f(*xs) * 1.001),
    ],
    ids=["saves everything", "changes the loss"],
)
def test_a_faulty_recompute_fails(check_mode, checkpoint, monkeypatch):
    check_mode(device_named("torch-cpu"), "recompute", 0)
    monkeypatch.setattr("torch.utils.checkpoint.checkpoint", checkpoint)
    with pytest.raises(AssertionError):
        check_mode(device_named("torch-cpu"), "recompute", 0)


def test_only_torch_compile_waits_for_full_and_says_so():
    torch, jax = assumed("torch-cpu"), assumed("jax-cpu")
    assert "--dm-cases full" in running.reason_to_skip(torch, "jit", None)
    assert running.reason_to_skip(torch, "jit", "full") is None
    assert running.reason_to_skip(torch, "recompute", "quick") is None
    assert running.reason_to_skip(jax, "jit", "quick") is None


def test_a_backend_without_autodiff_runs_the_forward_phase_alone():
    device = device_named("strict-cpu")
    for name, spec in SPECS.items():
        kernel = running.program_kernel(device, name, "forward", "eager")
        cases.Case(spec, device, dtype="float32").check(kernel)
    with pytest.raises(NotImplementedError, match="strict has no autodiff"):
        running.check_same_loss(device, "eager", 0)
