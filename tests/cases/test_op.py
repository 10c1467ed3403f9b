"""What an `Op` makes of its arguments."""

from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Case, Op, assert_close
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.ops import builtin_op


def scaled(x, w, *, power=1):
    return (x * w) ** power


def op_of(reference=scaled, name="mine", **given):
    return Op(name, reference, **{"shapes": {"x": "rows d", "w": "d"}, **given}).definition


def check(op, kernel, dtype="float32", phase="forward"):
    for spec in cases_of(op, dtype=dtype, phase=phase):
        with np.errstate(all="ignore"), suppress(VacuousBoundError):
            Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase).check(kernel)


def arguments(spec):
    return make_instance(spec, "float32", "forward", 0).arguments


def test_ids_are_stable():
    assert {spec.id for spec in op_of(options={"power": [1, 2]}).cases()} == {
        "rows3-d5",
        *(f"rows43-d45{values}" for values in ("", "-wide", "-offset", "-tiny")),
        *("rows1-d1", "rows131-d5", "rows3-d131", "rows2-d1031-offset"),
        *(f"rows3-d5-{view}_view" for view in ("sliced", "transposed", "broadcast")),
        *("rows43-d45-power_2", "rows43-d45-power_2-tiny", "rows3-d5-power_2-sliced_view"),
        *("rows131-d2-power_2", "rows2-d131-power_2"),
        *(f"rows15-d17-{v}" for v in ("negative", "opposed", "zeros", "all_zeros", "ties")),
        *("rows15-d17-nan_in_x", "rows15-d17-nan_in_w"),
        *("rows3-d5-power_2-all_zeros", "rows3-d5-power_2-opposed"),
    }


def test_sizes_and_where_hold_in_every_case_and_each_listed_size_is_used():
    op = op_of(
        shapes={"x": "rows 2*d", "w": "2 * d"},
        sizes={"d": [8, 24, 200], "rows": range(0, 5000, 4)},
        where=lambda rows, d: rows % d == 0,
    )
    assert {spec.sizes["d"] for spec in op.cases()} == {8, 24, 200}
    assert any(spec.sizes["rows"] > 128 for spec in op.cases())
    for spec in op.cases("full"):
        rows, d = spec.sizes.values()
        assert rows % d == 0 and spec.shapes == {"x": (rows, 2 * d), "w": (2 * d,)}
        assert ("empty_input" in spec.needs) == (rows == 0)
    assert op.plainest.replace(d=9) is None
    assert op.plainest.replace(rows=48, d=24).id == "rows48-d24"


def test_where_may_take_one_mapping():
    op = op_of(where=lambda sizes: sizes["rows"] == sizes["d"])
    assert {(131, 131), (1, 1)} <= {tuple(spec.sizes.values()) for spec in op.cases()}


def test_an_option_is_passed_and_needed_only_away_from_its_default():
    op = op_of(lambda x, w, *, k, power=1: x * w, options={"power": [2, 1], "k": [3, 4]})
    for spec in op.cases():
        given = arguments(spec)
        assert given["k"] in (3, 4) and "k" not in spec.needs
        assert ("power" in given) == ("power" in spec.needs) == (spec.options["power"] == 2)
    assert not op.plainest.needs


def test_an_optional_array_is_a_need_and_keeps_its_place():
    calls = {
        spec.needs: [
            x is not None for x in make_instance(spec, "float32", "forward", 0).positional.values()
        ]
        for spec in builtin_op("layer_norm").cases()
    }
    assert calls[frozenset()] == [True]
    assert calls[frozenset({"bias"})] == [True, False, True]


def test_values_are_drawn_as_asked():
    def indices(rng, shape, sizes):
        return rng.permutation(sizes["d"]).astype(np.int32)

    op = op_of(lambda x, w: np.log(x)[:, w], values={"x": "positive", "w": indices})
    for spec in op.cases():
        x, w = arguments(spec).values()
        assert x.min() > 0 and w.dtype == np.int32 and sorted(w) == list(range(len(w)))
    check(op, lambda x, w: np.log(x[:, w]))


def test_several_results_scalars_and_integers():
    def top(x, w):
        return (x * w).max(-1), x.argmax(-1), (x * w).sum()

    def vjp(g, x, w):
        is_top = np.arange(x.shape[1]) == (x * w).argmax(-1)[:, None]
        d = g[0][:, None] * is_top + g[1]
        return d * w, (d * x).sum()

    op = op_of(top, shapes={"x": "rows d", "w": ""}, vjp=vjp, result_dtype=(None, "int32", None))
    check(op, lambda x, w: (top(x, w)[0], x.argmax(-1).astype(np.int32), top(x, w)[2]))
    check(op, vjp, phase="backward")
    with pytest.raises(AssertionError, match="should have int32"):
        check(op, top)


def test_a_complex_op_with_a_real_result_and_a_ufunc_as_reference():
    check(Op("size", np.abs, shapes={"x": "n"}, dtypes="complex").definition, abs, "complex64")


def test_a_result_too_large_for_its_dtype_must_overflow():
    op = Op("exp", lambda x: np.exp(x), shapes={"x": "n"}).definition
    check(op, np.exp, "float16")
    with pytest.raises(AssertionError):
        check(op, lambda x: np.nan_to_num(np.exp(x)), "float16")


def test_a_kernel_may_overflow_where_the_reference_would():
    def silu(x):
        return x / (1 + np.exp(-x))

    def naive(x):
        return np.exp(x) / np.exp(x).sum()

    check(Op("silu", silu, shapes={"x": "n"}).definition, silu)
    check(Op("naive", naive, shapes={"x": "n"}).definition, naive)


def test_an_option_whose_default_is_an_array_is_refused():
    ones = np.ones(2)
    with pytest.raises(BadInputError, match=r"options\['w'\]: its default is an array"):
        Op("mine", lambda x, *, w=ones: x, shapes={"x": "n"}, options={"w": [1, 2]})


def test_a_lone_gradient_may_come_in_a_tuple():
    op = Op("twice", lambda x: 2 * x, shapes={"x": "n"}, vjp=lambda g, x: 2 * g).definition
    check(op, lambda g, x: (2 * g,), phase="backward")
    with pytest.raises(AssertionError, match="elements are off"):
        check(op, lambda g, x: (3 * g,), phase="backward")


def test_a_case_with_no_finite_bound_is_skipped_and_never_passed():
    op = Op("naive", lambda x: np.exp(x) / np.exp(x).sum(), shapes={"x": "n"}).definition
    (spec,) = (spec for spec in op.cases() if spec.id == "n1031-offset")
    with pytest.raises(VacuousBoundError, match="no element of the result has a finite bound"):
        Case(spec, device_named("numpy-cpu"), dtype="float32").check(lambda x: -x)


def in_place(x, w):
    x *= w
    return x


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"name": "my op"}, "a name is a letter"),
        ({"reference": 3}, "the reference must be a function"),
        ({"shapes": {}}, "shapes must name an array"),
        ({"shapes": ["x"]}, "shapes must be a dict"),
        ({"shapes": {"x": "n"}}, "the reference needs 'w'"),
        ({"shapes": {"x": "n/2", "w": ""}}, "cannot read 'n/2'"),
        ({"shapes": {"x": (3, 4), "w": ""}}, "must be text"),
        ({"shapes": {"x": "n", "w": "m"}}, "case n3-m5: the reference raised ValueError"),
        ({"sizes": {"row": [1]}}, "did you mean 'rows'"),
        ({"sizes": {"d": []}}, "has no values"),
        ({"sizes": {"d": [-1]}}, "no size is negative"),
        *(({"sizes": {"d": bad}}, "takes a whole number, a list or") for bad in ([1.5], "8")),
        ({"where": lambda rows, e: True}, "where: unknown size 'e'"),
        ({"where": lambda d: False}, "where accepts none"),
        ({"where": lambda d: 1 / 0}, "where raised ZeroDivisionError"),
        ({"options": {"powr": [1]}}, "did you mean 'power'"),
        ({"options": {"power": 2}}, "must be a list"),
        ({"options": {"power": []}}, "has no values"),
        ({"options": {"power": [2, 2.0]}}, "cases of one id"),
        ({"options": {"power": [object()]}}, "is no number"),
        ({"options": {"w": [1]}}, "both shapes and options"),
        ({"values": {"y": "positive"}}, "unknown array 'y'"),
        ({"values": {"x": "postive"}}, "did you mean 'positive'"),
        ({"values": {"x": lambda rng: 0}}, "must take (rng, shape, sizes)"),
        ({"values": {"x": lambda rng, shape, sizes: 0}}, "it gave shape ()"),
        ({"vjp": lambda x, w: 0}, "vjp must take (cotangent, x, w)"),
        ({"vjp": lambda g, x, w: (g * w, g * x)}, "gradients of x (3, 5), w (5,)"),
        ({"vjp": lambda g, x, w: (np.asarray(g), w)}, "no error bound can be derived"),
        ({"dtypes": "flaot32"}, "did you mean 'float32'"),
        ({"dtypes": "bool"}, "gets its dtype from argument_dtypes"),
        ({"result_dtype": "floating"}, "result_dtype: unknown dtype"),
        ({"result_dtype": "int32"}, "the reference returns float64"),
        ({"result_dtype": ("float32", "float32")}, "result_dtype names 2"),
        ({"reference": lambda x, w: None}, "or change its arguments, not None"),
        ({"reference": lambda x, w: x.astype("f4")}, "returned float32"),
        ({"vjp": lambda g, x, w: in_place(x, w)}, "must not change the arguments"),
        ({"library": "pytorch"}, "did you mean 'torch'"),
        ({"library": "torch", "result_dtype": "float32"}, "leave out result_dtype"),
        ({"reference": lambda x, w: x.float() * w}, 'library="torch"'),
        ({"argument_dtypes": {"y": "int8"}}, "argument_dtypes: unknown array 'y'"),
        ({"argument_dtypes": {"w": "integer"}}, "argument_dtypes['w']: unknown dtype"),
        ({"values": {"x": lambda rng, shape, sizes, arrays: arrays["v"]}}, "it asked for 'v'"),
        ({"dtypes": "int8", "values": {"w": lambda _, n, s: np.full(n, 200)}}, "int8 cannot hold"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_op(given, cause):
    with pytest.raises(BadInputError, match=r"^op '(mine|my op)'") as raised:
        op_of(**given)
    assert cause in str(raised.value)


@pytest.mark.parametrize("name", ["softmax", "layer_norm", "attention"])
def test_a_built_in_op_lists_the_needs_of_its_cases(name):
    needs = {need for spec in builtin_op(name).cases() for need in spec.needs}
    assert needs - {"strided_view", "non_finite"} == set(FAMILIES[name][0].needs)


@pytest.mark.parametrize("dtype", GROUPS["float8"])
def test_float8_travels_whole_and_is_judged_by_its_own_roundoff(dtype):
    exact = np.linspace(1, 9, 50)
    for name in ("numpy-cpu", "torch-cpu", "jax-cpu"):
        device = device_named(name)
        array = device.asarray(exact, dtype)
        assert np.array_equal(device.to_numpy(array), exact.astype(getattr(ml_dtypes, dtype)))
        assert_close(array, exact)
        with pytest.raises(AssertionError):
            assert_close(array, exact / 3)
    assert [group for group, names in GROUPS.items() if dtype in names] == ["float8"]
