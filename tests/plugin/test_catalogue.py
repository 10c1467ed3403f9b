"""The catalogue that a test gets, and the marker's ``sizes``."""

import pytest

PRODUCT = """
    @pytest.mark.devmatrix(op="matmul", dtype="float32", device="numpy", only=[], {})
    def test_it(case):
        case.check(lambda a, b: a @ b * (len(a) <= 128))
"""


def test_a_product_that_is_wrong_past_a_tile_fails_with_no_flag(suite):
    suite.tests(PRODUCT.format(""))
    ran = suite.run("--dm-no-shrink")
    assert ran.status == 1
    assert ran.outcomes["test_it[numpy-cpu-float32-m131-k7-n3]"] == "failed"


def test_sizes_refit_the_cases_and_their_ids(suite):
    suite.tests(PRODUCT.format('sizes={"m": 64, "k": range(16, 4097, 16), "n": [8, 24, 300]}'))
    ran = suite.run()
    assert ran.status == 0
    sizes = {name: cell["sizes"] for name, cell in ran.cells.items()}
    assert all("m{m}-k{k}-n{n}".format(**own) in name for name, own in sizes.items())
    assert {own["m"] for own in sizes.values()} == {64}
    assert {own["n"] for own in sizes.values()} == {8, 24, 300}
    assert {own["k"] for own in sizes.values()} == {16, 32, 128, 144, 3008}


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ('{"depth": [3]}', "sizes= for matmul: unknown size 'depth'; choose from m, k, n, batch"),
        ('{"k": []}', "sizes['k'] has no values"),
        ('{"k": range(5, 5)}', "sizes['k'] has no values"),
        ('{"k": [-1]}', "no size is negative"),
        ('{"k": ">16"}', "a whole number, a list or a range"),
        ('{"k": [1.5]}', "a whole number, a list or a range"),
        ("[16]", "sizes= takes a dict"),
        ('{"batch": [4]}', "no case of matmul can have batch=4"),
    ],
)
def test_bad_sizes_are_refused(suite, sizes, cause):
    suite.tests(PRODUCT.format(f"sizes={sizes}"))
    suite.run().assert_refused(cause, status=2)


def test_sizes_need_a_case(suite):
    suite.tests('@pytest.mark.devmatrix(sizes={"k": 3})\ndef test_it(): pass')
    suite.run().assert_refused("sizes= limits cases", status=2)


@pytest.mark.parametrize(
    ("sizes", "squares"),
    [
        ({"m": [8, 16]}, {8, 16}),
        ({"m": range(4, 30, 4), "n": range(6, 40, 6)}, {12, 24}),
        ({"m": [8, 9], "n": [4, 9]}, {9}),
        ({"m": [8], "n": [4]}, set()),
        ({"m": [8], "n": range(1, 10**30)}, {8}),
    ],
)
def test_a_square_matrix_keeps_to_the_limits_on_its_rows_and_its_columns(suite, sizes, squares):
    suite.tests(f"""
        @pytest.mark.devmatrix(op="lu", dtype="float32", only=["rectangular"], sizes={sizes})
        def test_it(case):
            assert all(case.sizes[name] in allowed for name, allowed in {sizes}.items())
            pytest.skip()
    """)
    ran = suite.run("--dm-device=numpy", "--dm-search=5")
    assert ran.status == 0, ran.text
    shapes = {(cell["sizes"]["m"], cell["sizes"]["n"]) for cell in ran.cells.values()}
    assert {m for m, n in shapes if m == n} == squares
