"""General code can make any op's other cases, knowing only what the op declares."""

import random

import pytest
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.cases.draw import Draw
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

SIZED_OPS = [op for op in OPS if op != "program"]


def plainest(op):
    return builtin_op(op).plainest


def shapes(spec):
    return {name: x.shape for name, x in spec.make(Draw("float32")).items() if trees.is_array(x)}


def drawn(op, rng):
    spec = plainest(op)
    for name in spec.space.options:
        if rng.random() < 0.5:
            spec = spec.replace(**{name: rng.choice(spec.space.options[name])}) or spec
    for name in spec.sizes:
        spec = spec.replace(**{name: rng.choice([0, 1, 1, 2, 2, 3, 4, 6, 9])}) or spec
    spec = spec.replace(values=rng.choice(spec.space.values)) or spec
    return spec.replace(view=rng.choice(spec.space.views)) or spec


@pytest.mark.parametrize("op", OPS)
def test_every_listed_case_lies_in_its_ops_space_and_stays_itself(op):
    for spec in builtin_op(op).cases("full"):
        assert spec.is_valid, spec.id
        assert spec.cost > 0
        assert spec.replace() is spec, spec.id


@pytest.mark.parametrize("op", SIZED_OPS)
def test_a_drawn_case_builds_and_passes_the_reference(op):
    rng, device, definition = random.Random(op), device_named("numpy-cpu"), builtin_op(op)
    for _ in range(6):
        spec = drawn(op, rng)
        cells = [(d, p) for d in definition.dtypes for p in definition.phases if spec.runs(d, p)]
        dtype, phase = rng.choice(cells)
        print(spec.id, dtype, phase)
        Case(spec, device, dtype=dtype, phase=phase).check(spec.functions[phase])


@pytest.mark.parametrize("op", SIZED_OPS)
def test_an_id_tells_a_case_from_every_other(op):
    rng, by_id = random.Random(op), {}
    for spec in (drawn(op, rng) for _ in range(50)):
        data = (spec.sizes, spec.options, spec.values, spec.view, spec.needs)
        assert by_id.setdefault(spec.id, data) == data
    assert len(by_id) > 25


@pytest.mark.parametrize("op", SIZED_OPS)
def test_each_size_can_pass_a_tile_and_then_costs_more(op):
    for spec in builtin_op(op).cases():
        for name in spec.sizes.keys() - {"window"}:
            if larger := spec.replace(**{name: 132}):
                assert larger.sizes[name] in (132, (132,), (132,) * 2, (132,) * 3), spec.id
    for name in plainest(op).sizes.keys() - {"window"}:
        assert plainest(op).replace(**{name: 132}).cost > plainest(op).cost


def test_sizes_reach_the_arrays_and_the_id():
    spec = plainest("matmul").replace(k=128)
    assert (spec.id, shapes(spec)) == ("m5-k128-n3", {"a": (5, 128), "b": (128, 3)})
    spec = spec.replace(batching="first", batch=2, view="sliced")
    assert spec.id == "m5-k128-n3-batch2-batching_first-sliced_view"
    assert spec.needs == {"batched", "broadcast", "strided_view"}

    spec = plainest("conv").replace(length=(130, 4), window=3, out_channels=7)
    assert (shapes(spec)["x"], shapes(spec)["w"]) == ((3, 6, 130, 4), (7, 6, 3, 3))
    assert shapes(spec.replace(rank=1))["x"] == (3, 6, 130)
    assert shapes(plainest("irfft").replace(length=130, batch=2))["x"] == (2, 2, 66)


@pytest.mark.parametrize(
    ("op", "changes"),
    [
        ("matmul", {"k": -1}),
        ("matmul", {"batch": 8}),
        ("matmul", {"values": "ties"}),
        ("conv", {"window": 12}),
        ("conv", {"groups": 4}),
        ("conv", {"length": (9, 9, 9)}),
        ("irfft", {"length": 7}),
        ("fft", {"axes": 3}),
        ("lu", {"view": "broadcast"}),
        ("solve_triangular", {"values": "zero_diagonal"}),
        ("gru", {"values": "nan_padding"}),
    ],
)
def test_what_is_no_case_gives_none(op, changes):
    assert plainest(op).replace(**changes) is None


def test_an_unknown_name_is_an_error():
    with pytest.raises(BadInputError, match="did you mean 'channels'"):
        plainest("conv").replace(chanels=3)
