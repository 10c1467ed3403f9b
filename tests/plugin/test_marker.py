import pytest


def test_cells_cross_devices_with_the_axes_in_the_order_of_the_arguments(suite):
    suite.tests("""
        @pytest.mark.devmatrix(op="max_pool", dtype=["float32", "float64"], ndim=[4, 5])
        def test_x(ndim, device, dtype, xp):
            assert dtype in (xp.float32, xp.float64) and ndim in (4, 5)
            assert device.xp is xp and device.asarray([1], dtype).dtype == dtype
    """)
    ran = suite.run()
    assert ran.outcomes == {
        f"test_x[{device}-{ndim}-{dtype}]": "passed"
        for device in ("numpy-cpu", "strict-cpu")
        for ndim in (4, 5)
        for dtype in ("float32", "float64")
    }
    cell = ran.cells["test_x[strict-cpu-5-float64]"]
    assert cell["axes"] == {"op": "max_pool", "ndim": 5, "dtype": "float64"}
    assert (cell["device"], cell["needs"]) == ("strict-cpu", ["pool_5d"])


def test_dtypes_default_to_inexact_and_those_a_device_lacks_are_unsupported(suite):
    suite.tests("""
        @pytest.mark.devmatrix(device="strict")
        def test_x(dtype): pass
    """)
    ran = suite.run("-rs")
    assert {name[18:-1]: cell["status"] for name, cell in ran.cells.items()} == {
        **dict.fromkeys(["float16", "bfloat16"], "unsupported"),
        **dict.fromkeys(["float32", "float64", "complex64", "complex128"], "supported"),
    }
    assert "strict-cpu has no dtype float16: 1 cell skipped" in ran.summary


@pytest.mark.parametrize("label", ['mode="jit"', 'precision="tf32"'])
def test_a_mode_or_precision_that_the_device_lacks_is_unsupported(suite, label):
    suite.tests(f"@pytest.mark.devmatrix(device='numpy', {label})\ndef test_x(): assert False")
    [cell] = suite.run().cells.values()
    assert (cell["status"], cell["outcome"], cell["rules"]) == ("unsupported", "skipped", [])


def test_a_dtype_may_be_spelt_as_an_object_and_a_set_has_one_order(suite):
    suite.matrix()
    suite.tests("""
        import numpy as np
        @pytest.mark.devmatrix(dtype=[np.float32, np.dtype("c8"), "FLOAT32"], ndim={5, 3})
        def test_x(dtype, ndim): pass
    """)
    assert list(suite.run().cells) == [
        f"test_x[numpy-cpu-{dtype}-{ndim}]" for dtype in ("float32", "complex64") for ndim in (3, 5)
    ]


def test_the_nearest_marker_wins_key_by_key(suite):
    suite.matrix()
    suite.tests("""
        pytestmark = pytest.mark.devmatrix(op="rnn", layout="channels_last", phase="forward")

        @pytest.mark.devmatrix(ndim=4, dtype="float16")
        class Base:
            @pytest.mark.devmatrix(op="fft")
            @pytest.mark.devmatrix(op="lu", phase=None)
            def test_x(self): pass

        @pytest.mark.devmatrix(ndim=5)
        class TestChild(Base): pass
    """)
    [cell] = suite.run().cells.values()
    assert cell["axes"] == {"op": "lu", "ndim": 5, "layout": "channels_last", "dtype": "float16"}


def test_an_axis_of_the_project_and_one_reached_through_a_fixture(suite):
    suite.matrix(more="axes: {tile: [8, 16]}")
    suite.tests("""
        @pytest.fixture
        def x(device, dtype):
            return device.asarray([1], dtype)
        @pytest.mark.devmatrix(dtype="float32")
        def test_x(x, tile):
            assert x.dtype == "float32" and tile in (8, 16)
    """)
    assert suite.run().outcomes == {
        "test_x[numpy-cpu-8-float32]": "passed",
        "test_x[numpy-cpu-16-float32]": "passed",
    }


def test_what_parametrize_fills_is_left_alone_and_rules_see_it(suite):
    suite.matrix("when: {dtype: float16}, status: skip", "when: {params: {n: 2}}, status: skip")
    suite.tests("""
        import numpy as np
        @pytest.mark.devmatrix(dtype="floating")
        @pytest.mark.parametrize("dtype, n", [(np.float16, 1), ("f4", 1), ("f4", 2)])
        def test_x(device, dtype, n):
            assert dtype == "f4"
    """)
    assert {name: cell["rules"] for name, cell in suite.run().cells.items()} == {
        "test_x[numpy-cpu-float16-1]": ["r1"],
        "test_x[numpy-cpu-f4-1]": [],
        "test_x[numpy-cpu-f4-2]": ["r2"],
    }


def test_a_device_that_parametrize_fills_is_left_alone(suite):
    suite.tests("""
        @pytest.mark.devmatrix(op="conv")
        @pytest.mark.parametrize("device", ["a", "b"])
        def test_x(device, xp):
            assert device in "ab" and "numpy" in xp.__name__
    """)
    assert suite.run().outcomes == {"test_x[a]": "passed", "test_x[b]": "passed"}


def test_a_marker_on_one_parameter_adds_to_the_test(suite):
    suite.matrix("when: {needs: tf32}, status: skip")
    suite.tests("""
        TF32 = pytest.mark.devmatrix(needs="tf32")
        @pytest.mark.devmatrix(op="conv")
        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=TF32)])
        def test_x(n): pass
    """)
    assert list(suite.run().outcomes.values()) == ["passed", "skipped"]


def test_our_names_win_over_fixtures_only_in_marked_tests(suite):
    suite.matrix()
    suite.tests("""
        @pytest.fixture(params=[1, 2])
        def index(request): return request.param
        @pytest.fixture(params=["own"])
        def device(request, index): return request.param
        @pytest.mark.devmatrix
        def test_marked(device): assert device.name == "numpy-cpu"
        def test_unmarked(device): assert device == "own"
    """)
    assert suite.run().outcomes == dict.fromkeys(
        ["test_marked[numpy-cpu]", "test_unmarked[own-1]", "test_unmarked[own-2]"], "passed"
    )


def test_a_test_that_no_device_fits_is_one_skipped_item(suite):
    suite.tests("""
        @pytest.mark.devmatrix(device="cupy-cuda")
        @pytest.mark.parametrize("n", [1, 2])
        def test_x(device, dtype, n): assert False
    """)
    ran = suite.run("-rs")
    assert (ran.status, ran.outcomes) == (0, {"test_x": "skipped"})
    assert "it needs cupy-cuda, and this run has numpy-cpu, strict-cpu" in ran.text
    assert "1 test that no device fits:" in ran.summary


@pytest.mark.parametrize(
    ("keywords", "arguments", "cause"),
    [
        ('dtpye="half"', "", "unknown keyword 'dtpye'; did you mean 'dtype'?"),
        ('dtype="flaot32"', "dtype", "did you mean 'float32'?"),
        ('op="maxpool"', "", "did you mean 'max_pool'?"),
        ('device="rcom"', "", "did you mean 'rocm'?"),
        ('device="cupy", needs="pool5d"', "", "did you mean 'pool_5d'?"),
        ("ndim=-1", "", "unknown ndim -1"),
        ("ndim=[]", "ndim", "ndim= has no values"),
        ("device=[]", "", "device= has no values"),
        ('dtype="half"', "", "dtype= must be one value, not float16, bfloat16"),
        ("", "device='cpu'", "the argument 'device' has a default"),
        ('"conv"', "", "keywords only"),
        ('only=["strided_view"]', "", "needs a 'case' argument"),
        ("", "case", "needs op="),
        ('op="matmul", dtype="int8"', "case", "dtype='int8' gives no cell"),
        ('op="conv", ndim=9', "case", "ndim=9 gives no cell"),
        ('op=["fft", "ifft"]', "case", "op= must be one value"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--dm-assume=h100"]])
def test_a_bad_marker_is_a_collection_error(suite, keywords, arguments, cause, flags):
    suite.tests(f"@pytest.mark.devmatrix({keywords})\ndef test_x({arguments}): pass")
    suite.run(*flags).assert_refused("test_it.py:4: in the devmatrix marker", cause, status=2)


def test_a_test_case_is_one_labelled_cell_on_the_primary_device(suite):
    suite.matrix("when: {op: lu}, status: unsupported", devices="[strict, numpy]")
    suite.tests("""
        @pytest.mark.devmatrix(op="lu")
        class TestIt(unittest.TestCase):
            def test_lu(self): assert False
            @pytest.mark.devmatrix(op="fft")
            def test_fft(self): pass
            @pytest.mark.devmatrix(op="fft", device="numpy")
            def test_elsewhere(self): assert False
    """)
    ran = suite.run()
    assert ran.outcomes == {"test_lu": "skipped", "test_fft": "passed", "test_elsewhere": "skipped"}
    assert ran.cells["test_fft"]["device"] == "strict-cpu"


def test_several_values_on_a_test_case_are_an_error_even_with_no_flag(suite):
    suite.tests("""
        @pytest.mark.devmatrix(ndim=[3, 4])
        class TestIt(unittest.TestCase):
            def test_x(self): pass
    """)
    result = suite.pytester.runpytest("-p", "devmatrix")
    assert result.ret == 2
    result.stdout.fnmatch_lines(["*ndim= must be one value*cannot parametrize a TestCase"])


def test_a_case_argument_makes_dtype_an_axis_and_the_keywords_filter(suite):
    suite.matrix()
    suite.tests("""
        import reference_ops
        @pytest.mark.devmatrix(op="max_pool", ndim=[3, 4], layout="channels_first", only=[])
        def test_x(case):
            assert case.ndim in (3, 4) and case.layout == "channels_first" and not case.needs
            case.check(reference_ops.max_pool)
    """)
    ran = suite.run()
    assert set(ran.outcomes.values()) == {"passed"}
    dtypes = {cell["axes"]["dtype"] for cell in ran.cells.values()}
    assert dtypes == {"float16", "bfloat16", "float32", "float64"}
    for name, cell in ran.cells.items():
        assert name == f"test_x[numpy-cpu-{cell['axes']['dtype']}-{cell['params']['case']}]"
        assert cell["axes"]["phase"] == "forward" and cell["bound_used"] <= 1


def test_full_cases_and_the_seed_reach_the_case(suite):
    suite.matrix()
    suite.tests("""
        @pytest.mark.devmatrix(op="matmul", dtype="float32")
        def test_x(case):
            def product(a, b):
                with open("seen", "a") as file:
                    print(float(a.sum()), file=file)
                return a @ b
            case.check(product)
    """)
    quick = suite.run("--co").cells
    assert set(quick) < set(suite.run("--co", "--dm-cases=full").cells)
    seen = []
    for seed in ("1", "2", "1"):
        assert suite.run(f"test_it.py::{next(iter(quick))}", "--dm-seed", seed).status == 0
        seen.append((suite.path / "seen").read_text())
        (suite.path / "seen").unlink()
    assert seen[0] == seen[2] != seen[1]


def test_a_doctest_in_a_marked_module_is_one_cell_with_its_labels(suite):
    suite.tests("""
        pytestmark = pytest.mark.devmatrix(op="lu", dtype="half", device="numpy")
        def test_x(dtype): ">>> pass"
    """)
    ran = suite.run("--doctest-modules", "test_it.py")
    assert list(ran.outcomes.values()) == ["passed"] * 3
    assert ran.cells["test_it.test_x"]["axes"] == {"op": "lu"}
