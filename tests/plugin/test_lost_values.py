"""A value that a marker names must give a cell, and a size must fit in memory."""

import pytest

OPS = """
    from pytest_devmatrix import Op
    CALLS = []

    def norm(x):
        CALLS.append(x.size)
        return x / (x * x).mean(-1, keepdims=True) ** 0.5

    def pytest_devmatrix_ops():
        return [
            Op("square", lambda x: x * x, shapes={"x": "n"}),
            Op("product", lambda a, b: a @ b, shapes={"a": "m k", "b": "k n"}),
            Op("norm", norm, shapes={"x": "rows d"}, sizes={"rows": [4096], "d": [4096]}),
        ]

    def pytest_collection_finish():
        print("largest call:", max(CALLS, default=0))
"""


def collect(suite, marker, arguments="case"):
    suite.conftest(OPS)
    suite.tests(f'@pytest.mark.devmatrix(device="numpy", {marker})\ndef test_it({arguments}): ...')
    return suite.run("--collect-only", "-q", "-s")


@pytest.mark.parametrize(
    ("marker", "arguments", "cause"),
    [
        (
            'op="matmul", dtype=["float32", "int8"]',
            "case",
            "dtype='int8' gives no cell: the cases of matmul have only the dtype float16,",
        ),
        ('op="rfft", dtype=["inexact", "complex64"]', "case", "dtype='complex64' gives no cell"),
        (
            'op="square", phase=["forward", "backward"]',
            "phase, case",
            "the cases of square have only the phase forward; give the Op a vjp",
        ),
        (
            'op=["conv", "matmul"], layout="channels_first"',
            "op, case",
            "op='matmul' gives no cell: the cases of matmul have no layout",
        ),
        ('op=["fft", "rfft"], dtype="complex"', "op, case", "op='rfft' gives no cell"),
        ('op="conv", ndim=[4, 2]', "case", "ndim=2 gives no cell: the cases of conv have only"),
        ('op="matmul", ndim=[2, 3], only=[]', "case", "ndim=3 gives no cell: none is left by"),
        ('op="matmul", ndim=3, without="batched"', "case", "without=['batched']"),
        ('op="square", without=["lazy_veiw"]', "case", "did you mean 'lazy_view'"),
        ('without=["lazy_view"]', "xp", "without= filters cases, so the test needs a 'case'"),
    ],
)
def test_a_value_that_is_named_outright_and_gives_no_cell_is_refused(
    suite, marker, arguments, cause
):
    collect(suite, marker, arguments).assert_refused(cause, status=2)


@pytest.mark.parametrize(
    ("marker", "arguments"),
    [
        ('op="rfft", dtype=["inexact", "integer"]', "case"),
        ('op=["fft", "rfft"], dtype=["float32", "complex64"]', "op, case"),
        ('op="square"', "phase, case"),
    ],
)
def test_a_group_and_an_open_axis_narrow_quietly(suite, marker, arguments):
    assert collect(suite, marker, arguments).status == 0


@pytest.mark.parametrize(
    "marker",
    [
        'op="matmul", sizes={"m": 1_600_000, "k": 1_600_000}',
        'op="product", sizes={"m": 1_600_000, "k": 2, "n": 1_600_000}',
        'op="conv", ndim=4, sizes={"length": 1_000_000}',
        'op="max_pool", sizes={"batch": 10**6, "channels": 10**6}',
        'op="fft", sizes={"length": 10**9, "batch": 1000}',
        'op="lu", sizes={"n": 10**6}',
        'op="solve_triangular", sizes={"n": 10**6}',
        'op="lstm", sizes={"hidden": 10**6}',
    ],
)
def test_sizes_that_cannot_fit_in_memory_are_refused_at_collection(suite, marker):
    ran = collect(suite, f'dtype="float32", {marker}')
    ran.assert_refused("would take at least", "GiB, and the limit is", status=2)


@pytest.mark.parametrize("op", ["matmul", "product"])
def test_a_large_product_that_fits_is_collected(suite, op):
    marker = f'op="{op}", dtype="float32", only=[], sizes=dict.fromkeys("mkn", 4096)'
    assert collect(suite, marker).status == 0


def test_collection_makes_no_large_call_of_a_reference(suite):
    ran = collect(suite, 'op="norm", dtype="float32"')
    assert ran.status == 0 and "rows4096-d4096" in ran.text
    assert int(ran.text.partition("largest call: ")[2].split()[0]) < 1000


def test_without_leaves_out_only_the_cases_with_those_needs(suite):
    def cells(more):
        lines = collect(suite, f'op="product", dtype="float32"{more}').text.splitlines()
        return {line for line in lines if "::test_it" in line}

    every, kept = cells(""), cells(', without=["lazy_view", "unaligned"]')
    assert kept == {cell for cell in every if "lazy" not in cell and "unaligned" not in cell}
    assert kept < every
