"""What holds for the cases of every op."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.catalogue import cases_of, small_cases_of
from support.kernels import device_named, failures

import reference_ops
from pytest_devmatrix import matrix
from pytest_devmatrix.cases.draw import Draw
from pytest_devmatrix.cases.instance import instance_of, make_instance
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

KERNEL_OPS = [op for op in OPS if op != "program"]

DIGEST = """
import hashlib
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.cases.draw import Draw
from pytest_devmatrix.cases.selection import select
from pytest_devmatrix.judge import trees

digest = hashlib.sha256()
for op in OPS:
    digest.update(repr([(s.id, sorted(s.needs)) for s in builtin_op(op).cases("full")]).encode())
    digest.update(repr([s.id for s in select(builtin_op(op), "float32", "forward")]).encode())
    for spec in builtin_op(op).cases():
        for _, x in trees.arrays(spec.make(Draw("float32", op, spec.id, 0))):
            digest.update(x.tobytes())
print(digest.hexdigest())
"""


def dtype_for(spec):
    return spec.definition.dtypes[-1]


def has_values(y):
    return y.dtype.kind in "fc" and np.any(np.abs(y[np.isfinite(y)]) > 1e-9)


def test_every_built_in_op_has_cases():
    assert all(builtin_op(op).cases() for op in OPS)
    with pytest.raises(BadInputError, match="did you mean 'conv'"):
        cases_of(builtin_op("cnov"), dtype="float32")


@pytest.mark.parametrize("op", OPS)
def test_ids_are_readable_and_unique_and_full_adds_to_quick(op):
    quick, full = ([spec.id for spec in builtin_op(op).cases(size)] for size in ("quick", "full"))
    assert len(set(quick)) == len(quick)
    assert full[: len(quick)] == quick
    assert len(full) > len(quick) or op == "program"
    assert [name for name in full if not re.fullmatch(r"[a-z0-9_-]+", name)] == []
    assert {spec.op for spec in builtin_op(op).cases("full")} == {op}


@pytest.mark.parametrize("op", OPS)
def test_needs_are_defined_capabilities(op):
    defined = matrix.load([], root=Path.cwd()).capabilities(conformance=True)
    assert {need for spec in builtin_op(op).cases("full") for need in spec.needs} <= set(defined)


def test_ids_and_inputs_are_the_same_under_any_hash_seed():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", DIGEST], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in ("1", "2")
    }
    assert len(digests) == 1


@pytest.mark.parametrize("op", KERNEL_OPS)
def test_the_plainest_kernel_has_cases_and_gets_required_arguments_only(op):
    for phase in builtin_op(op).phases:
        for dtype in builtin_op(op).dtypes:
            assert cases_of(builtin_op(op), phase=phase, dtype=dtype, only=[])
        for spec in small_cases_of(builtin_op(op), phase=phase, dtype=dtype, only=[]):
            parameters = inspect.signature(spec.functions[phase]).parameters
            required = {name for name, p in parameters.items() if p.default is p.empty}
            given = make_instance(spec, dtype, phase, 0).arguments
            assert set(given) - {"layout"} == required, spec.id


@pytest.mark.parametrize("op", KERNEL_OPS)
def test_a_case_is_what_its_labels_say(op):
    for spec in builtin_op(op).cases("quick"):
        draw = Draw(dtype_for(spec), spec.id)
        given = spec.make(draw)
        arrays = [x for _, x in trees.arrays(given)]
        first = given.get("x", given.get("a"))
        if trees.is_array(first):
            assert spec.ndim in (first.ndim, None), spec.id
        assert given.get("layout", "channels_first") == (spec.layout or "channels_first"), spec.id
        assert any(map(draw.view_of, arrays)) == ("strided_view" in spec.needs), spec.id
        assert all(x.size for x in arrays) or "empty_input" in spec.needs, spec.id


@pytest.mark.parametrize("op", KERNEL_OPS)
def test_no_case_accepts_a_result_that_is_two_percent_off(op):
    """A bound so wide that its case cannot fail would go unseen otherwise."""
    for phase in builtin_op(op).phases:
        specs = cases_of(builtin_op(op), phase=phase, dtype="float32")
        for spec in (spec for spec in specs if spec.is_listed or spec.work <= 50_000):
            expectation = make_instance(spec, "float32", phase, 0).ieee
            if any(map(has_values, expectation.expected)):
                # Rounding a score of 60,000 to float32 moves its weight by several percent.
                factor = 2 if spec.values in ("negative", "opposed") else 1.02
                wrong = [y * factor if y.dtype.kind in "fc" else y for y in expectation.expected]
                assert max(c.worst for c in expectation.comparisons(wrong)) > 1, (
                    f"{spec.id} {phase}"
                )


def test_filters_keep_the_cases_that_match_them_all():
    every = cases_of(builtin_op("conv"), dtype="float32")
    kept = cases_of(
        builtin_op("conv"), dtype="float32", ndims=[4], layouts=["channels_first"], only=["strided"]
    )
    assert {spec.needs for spec in kept} == {frozenset(), frozenset(["strided"])}
    assert list(kept) == [
        spec
        for spec in every
        if (spec.ndim, spec.layout) == (4, "channels_first") and spec.needs <= {"strided"}
    ]
    assert not cases_of(builtin_op("conv"), dtype="int8")
    assert not cases_of(builtin_op("conv"), dtype="float32", phase="second_order")
    assert not cases_of(builtin_op("matmul"), dtype="float32", layouts=["channels_last"])


def calls(op, reference, phase="forward", device="numpy-cpu", **options):
    seen = []

    def kernel(*arguments, **keywords):
        seen.append((arguments, keywords))
        return reference(*arguments, **keywords)

    assert not failures(kernel, op, "float32", phase, device, **options)
    return seen


def test_arrays_go_by_position_and_options_by_keyword_unless_at_their_default():
    parameters = inspect.signature(reference_ops.conv).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    seen = calls("conv", reference_ops.conv)
    assert {len(arguments) for arguments, _ in seen} == {2, 3}
    assert all(trees.is_array(x) for arguments, _ in seen for x in arguments)
    assert {name for _, options in seen for name in options} == set(defaults)
    assert all(value != defaults[name] for _, options in seen for name, value in options.items())


def test_a_required_option_goes_by_position_and_an_optional_one_never():
    assert {len(arguments) for arguments, _ in calls("max_pool", reference_ops.max_pool)} == {2}
    seen = calls("fft", reference_ops.fft)
    assert {len(arguments) for arguments, _ in seen} == {1}
    assert {name for _, options in seen for name in options} == {"n", "axis", "norm"}


def test_arrays_inside_cells_states_and_options_are_on_the_device():
    seen = calls("lstm", reference_ops.rnn, device="strict-cpu")
    found = [x for _, x in trees.arrays(seen)]
    assert all(map(device_named("strict-cpu").holds, found))
    assert {"lengths", "mask"} <= {name for _, options in seen for name in options}


def test_the_gradient_of_an_argument_that_was_left_out_may_be_left_off():
    def kernel(cotangent, x, w):
        return reference_ops.conv_vjp(cotangent, x, w)[:2]

    assert calls("conv", kernel, "backward", only=[], layouts=["channels_first"], ndims=[3])


def test_options_stay_static_in_a_mode():
    filters = {"only": [], "ndims": [4], "layouts": ["channels_last"]}
    seen = calls("conv", reference_ops.conv, device="jax-cpu", mode="jit", **filters)
    assert seen
    assert all(options["layout"] == "channels_last" for _, options in seen)


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_padding_does_not_reach_real_steps_through_a_broadcast(phase):
    specs = cases_of(builtin_op("rnn"), size="full", dtype="float16", phase=phase)
    padded = [s for s in specs if "broadcast_view" in s.id and "rnn_masking" in s.needs]
    assert padded
    for spec in padded:
        x = instance_of(spec, "float16", phase, 0).arguments["x"]
        assert np.abs(np.asarray(x, "float64")).max(initial=0) < 100, spec.id
