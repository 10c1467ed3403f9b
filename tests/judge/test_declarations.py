"""``tf32`` loosens products alone, and a declaration for one result loosens that result alone."""

import numpy as np
import pytest
from support.kernels import device_named
from support.planted_windows import tf32 as as_tf32
from support.suite import Suite

import reference_ops
from pytest_devmatrix import Case, Op, check_kernel
from pytest_devmatrix.core.arithmetic import remedy_of
from pytest_devmatrix.ops import builtin_op

torch = pytest.importorskip("torch")


def cut(x):
    """Truncate to TF32, as tensor cores do."""
    return (x.contiguous().view(torch.int32) & -0x2000).view(torch.float32)


def randn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return tuple(torch.randn(shape, generator=generator) for shape in shapes)


def check(kernel, spec, arithmetic=None, phase="forward", dtype="float32", **options):
    case = Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase, **options)
    case.check(kernel, arithmetic=arithmetic)


def tf32_product(a, b):
    return cut(a) @ cut(b)


PRODUCTS = {
    "matmul": lambda a, b: a @ b,
    "einsum": lambda a, b: torch.einsum("ik,kj->ij", a, b),
    "broadcast": lambda a, b: (a[:, :, None] * b).sum(1),
    "rows": lambda a, b: torch.stack([(row[:, None] * b).sum(0) for row in a]),
    "outer": lambda a, b: sum(torch.outer(x, y) for x, y in zip(a.T, b, strict=True)),
    "conv": lambda a, b: torch.nn.functional.conv1d(a[..., None], b.T[..., None])[..., 0],
}


@pytest.mark.parametrize("reference", PRODUCTS.values(), ids=PRODUCTS)
def test_tf32_admits_a_truncating_product_and_no_coarser_one(reference):
    a, b = randn((12, 48), (48, 16))
    for args in ((a, b), (a.abs(), b.abs())):
        check_kernel(tf32_product, reference, args, arithmetic="tf32")
    with pytest.raises(AssertionError, match=r"check_kernel\(.*, arithmetic='tf32'\)"):
        check_kernel(tf32_product, reference, (a, b))
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(
            lambda a, b: a.bfloat16().float() @ b.bfloat16().float(),
            reference,
            (a, b),
            arithmetic="tf32",
        )


def test_the_errors_of_truncation_do_not_average_out():
    args = randn((64, 32), (32, 64))
    check_kernel(
        lambda a, b: tf32_product(a, b).square().mean(),
        lambda a, b: (a @ b).square().mean(),
        args,
        arithmetic="tf32",
    )


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: x.sum(-1),
        lambda x: x.cumsum(-1),
        lambda x: (x * x).mean(-1),
        lambda x: x.softmax(-1),
        lambda x: torch.zeros(8, 4).scatter_add(1, torch.arange(256).view(8, 32) % 4, x),
    ],
)
def test_tf32_loosens_no_plain_sum(reference):
    args = randn((8, 32))
    check_kernel(reference, reference, args, arithmetic="tf32")
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(lambda x: reference(cut(x)), reference, args, arithmetic="tf32")


def test_tf32_reaches_the_float32_products_of_16_bit_inputs():
    def reference(a, b, dot=torch.matmul):
        return dot(a.float().exp(), b.float())

    args = [x.bfloat16() for x in randn((16, 32), (32, 16))]
    with pytest.raises(AssertionError, match="arithmetic='tf32'"):
        check_kernel(lambda a, b: reference(a, b, tf32_product), reference, args)
    check_kernel(lambda a, b: reference(a, b, tf32_product), reference, args, arithmetic="tf32")


def test_a_built_in_product_takes_tf32_and_a_pool_gains_nothing():
    spec = builtin_op("matmul").plainest.replace(m=16, k=32, n=16)
    check(lambda a, b: as_tf32(a) @ as_tf32(b), spec, "tf32")
    with pytest.raises(AssertionError) as raised:
        check(lambda a, b: as_tf32(a) @ as_tf32(b), spec)
    assert remedy_of(raised.value).arithmetic == {"tf32"}
    with pytest.raises(AssertionError):
        check(
            lambda a, b: a.astype("float32") @ b.astype("float32") + 0 * a[0, :1],
            spec,
            "tf32",
            dtype="float64",
        )

    def pool(x, *rest, **options):
        return reference_ops.avg_pool(as_tf32(x), *rest, **options)

    with pytest.raises(AssertionError, match="elements are off"):
        check(pool, builtin_op("avg_pool").plainest, "tf32")


def test_a_rule_or_the_precision_of_a_cell_declares_tf32(pytester, monkeypatch):
    suite = Suite(pytester, monkeypatch)
    suite.matrix("when: {test: '*by_rule*'}, arithmetic: tf32", devices="[numpy, alpha]")
    suite.npus()
    suite.conftest('Npu.precisions = lambda self, facts: ["ieee", "tf32"]')
    suite.tests(
        """
        import torch
        from pytest_devmatrix import check_kernel

        def check():
            a = torch.arange(64.0).square().view(8, 8).sin()
            check_kernel(lambda a: a.half().float() @ a, lambda a: a @ a, (a,))

        def test_by_rule(): check()
        def test_undeclared(): check()
        @pytest.mark.devmatrix(device="npu", precision="tf32")
        def test_by_precision(): check()
        """
    )
    ran = suite.run()
    assert list(ran.outcomes.values()) == ["passed", "failed", "passed"]
    assert ran.cells["test_by_rule"]["arithmetic"] == ["tf32"]
    assert ran.cells["test_undeclared"]["failure"]["passes_under"] == ["tf32"]


def twice(a, b):
    return a @ b, a @ b


def test_a_mapping_loosens_only_the_results_that_it_names():
    def kernel(a, b):
        return a @ b, tf32_product(a, b)

    args = randn((16, 32), (32, 16))
    for declared in (
        {"result[1]": "tf32"},
        {"result": ["tf32"]},
        ["tf32", {"result[0]": "normwise"}],
    ):
        check_kernel(kernel, twice, args, arithmetic=declared)
    with pytest.raises(AssertionError, match=r"result\[1\]: .* are off"):
        check_kernel(kernel, twice, args, arithmetic={"result[0]": "tf32"})


def test_a_name_may_belong_to_the_other_phase():
    def vjp(cotangent, a, b):
        return cotangent @ b.T, as_tf32(a).T @ as_tf32(cotangent)

    spec, declared = builtin_op("matmul").plainest, {"d_b": "tf32", "result": "normwise"}
    check(np.matmul, spec, declared)
    check(vjp, spec, declared, "backward")
    with pytest.raises(AssertionError, match=r"d_b: .* are off"):
        check(vjp, spec, {"d_a": "tf32", "result": "tf32"}, "backward")


def test_a_name_may_belong_to_an_array_that_this_case_leaves_out():
    def scaled(x, w=None):
        return x * (2 if w is None else w)

    op = Op("scaled", scaled, shapes={"x": "n", "w": "n"})
    check(scaled, op.definition.plainest.replace(w=False), {"d_w": "normwise"})


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_an_unknown_result_is_refused_with_the_names(phase):
    spec = builtin_op("matmul").plainest
    with pytest.raises(ValueError, match="unknown result 'd_c'; choose from result, d_a, d_b"):
        check(spec.functions[phase], spec, {"d_c": "normwise"}, phase)


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({"result[2]": "tf32"}, r"choose from result\[0\], result\[1\], d_a, d_b"),
        ({"result": "tf23"}, "did you mean 'tf32'"),
        ({"normwise": "d_a"}, "unknown arithmetic 'd_a'"),
        ({0: "tf32"}, r"name a result, as in 'result\[0\]'"),
    ],
)
def test_a_wrong_mapping_is_refused(declared, words):
    with pytest.raises((ValueError, TypeError), match=words):
        check_kernel(twice, twice, randn((4, 4), (4, 4)), arithmetic=declared)
