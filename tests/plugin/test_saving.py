"""``--dm-save``: each script is run, in a process where the plugin cannot be imported."""

import re
import runpy
import subprocess
import sys
import textwrap
from contextlib import nullcontext

import numpy as np
import pytest

WITHOUT_THE_PLUGIN = (
    "import runpy, sys; sys.modules.update(pytest_devmatrix=None, pytest=None); "
    "sys.modules.update(reference_ops=None); "
    "runpy.run_path(sys.argv[1], run_name='__main__')"
)


def saved(suite, source, *flags, devices="[numpy]"):
    suite.tests(source)
    suite.matrix(devices=devices)
    ran = suite.run("--dm-save", "out", "-x", *flags)
    assert ran.status == 1 and "could not look" not in ran.text, ran.text
    scripts = sorted((suite.path / "out").glob("*.py"), key=lambda path: len(path.name))
    assert all(str(script) in ran.text for script in scripts)
    return scripts


def repeat(script):
    command = [sys.executable, "-c", WITHOUT_THE_PLUGIN, script]
    done = subprocess.run(command, capture_output=True, text=True, cwd=script.parent, check=False)
    assert "Traceback" not in done.stderr, done.stderr + script.read_text()
    return done.returncode, done.stdout + done.stderr


def test_the_call_and_the_smallest_are_saved_and_pass_once_the_kernel_is_mended(suite):
    kernels = suite.write("kernels.py", "def product(a, b): return a[:, :128] @ b[:128]")
    source = """
        import kernels
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_it(case):
            case.check(kernels.product)
    """
    first, smallest = saved(suite, source, "-k", "2x3000x3")
    with np.load(smallest.with_suffix(".npz")) as archive:
        arrays = dict(archive)
    a, b = arrays["input/a"], arrays["input/b"]
    assert (a.shape, int(arrays["format"])) == ((1, 129), 1)
    np.testing.assert_allclose(arrays["expected/result"], a.astype(float) @ b)
    np.testing.assert_allclose(arrays["actual/result"], a[:, :128] @ b[:128], rtol=1e-5)
    assert np.load(first.with_suffix(".npz"))["input/a"].shape == (2, 3000)
    status, text = repeat(smallest)
    assert status == 1 and "result: 1 of 1 elements are off" in text
    kernels.write_text("def product(a, b): return a @ b")
    assert repeat(smallest)[0] == 0


@pytest.mark.parametrize(
    ("view", "trigger"),
    [
        ("sliced", "a.strides[-1] == 2 * a.itemsize"),
        ("unaligned", "a.ctypes.data % 8"),
        ("aliased", "np.shares_memory(a, b)"),
    ],
)
def test_a_kernel_of_the_test_is_copied_and_gets_the_same_views(suite, view, trigger):
    source = f"""
        import functools
        import numpy as np
        OFF = {{"by": 1}}

        def logged(function):
            @functools.wraps(function)
            def wrapper(*arguments, **options):
                return function(*arguments, **options)
            return wrapper

        @logged
        def main(a, b, *, scale, step=OFF["by"]):
            return (a.astype("f") @ b.astype("f") + scale * step * bool({trigger})).astype(a.dtype)

        @pytest.mark.devmatrix(op="matmul", dtype="bfloat16")
        def test_it(case):
            scale = 3.0
            other, kernel = lambda: 0, lambda a, b: functools.partial(main, scale=scale)(a, b)
            case.check(kernel)
    """
    (script,) = saved(suite, source, "--dm-no-shrink", "-k", f"{view}_view")
    status, text = repeat(script)
    assert status == 1 and "elements are off" in text


def test_cells_and_trees_of_results_are_rebuilt(suite):
    source = """
        import reference_ops
        @pytest.mark.devmatrix(op="lstm", dtype="float32", phase="backward")
        def test_it(case):
            def kernel(cotangent, cell, x, *rest, **options):
                return reference_ops.rnn_vjp(cotangent, cell, x * 1.5, *rest, **options)
            case.check(kernel)
    """
    (script,) = saved(suite, source, "--dm-no-shrink", "-k", "state")
    status, text = repeat(script)
    assert status == 1 and "d_cell.w: " in text and "elements are off" in text


def test_users_text_stays_text(suite):
    source = r"""
        TEXT = "'''\"\"\"\nopen('planted', 'w')\n$call ../../x"
        class Handle(dict):
            def __getattr__(self, name):
                raise (AttributeError if name.startswith("_") else ValueError)(TEXT)
        handle = Handle()

        @pytest.mark.parametrize("text", [TEXT])
        @pytest.mark.devmatrix(op="matmul", dtype="float32")
        def test_it(case, text):
            case.check(lambda a, b: print(text) or handle.product(a, b))
    """
    (script,) = saved(suite, source)
    assert "actual/result" not in np.load(script.with_suffix(".npz"))
    status, text = repeat(script)
    assert status == 1 and "$call ../../x" in text and "replace Missing('Handle')" in text
    assert not list(suite.path.rglob("planted"))


FAILING = """
    @pytest.mark.devmatrix(op="matmul", dtype="float32")
    def test_it(case):
        case.check(lambda a, b: a @ b + 1)
"""


def test_another_file_of_the_name_is_kept_and_the_cell_fails_as_before(suite):
    (script,) = saved(suite, FAILING, "--dm-no-shrink")
    script.write_text("mine")
    ran = suite.run("--dm-save=out", "-x")
    assert "would overwrite a file of another kind" in ran.text and "smallest failing" in ran.text
    assert (script.read_text(), ran.result.parseoutcomes()["failed"]) == ("mine", 1)


def test_an_excused_failure_is_not_saved_and_a_bad_folder_is_refused(suite):
    suite.tests(FAILING)
    suite.matrix("status: flaky, when: {op: matmul}")
    assert suite.run("--dm-save=out", "-k", "5x7x3").status == 0
    assert not (suite.path / "out").exists()
    suite.run("--dm-save=test_it.py").assert_refused("test_it.py is not a writable folder")


def test_objects_arrays_and_dtypes_that_the_kernel_uses_are_rebuilt(suite):
    source = """
        import dataclasses, enum
        import numpy as np

        class Tile(enum.Enum):
            SMALL = 4

        @dataclasses.dataclass(frozen=True, slots=True)
        class Plan:
            tile: Tile
            weights: np.ndarray

        class TestIt:
            def product(self, plan, a, b):
                return a[:, : plan.tile.value] @ b[: plan.tile.value] * plan.weights[1]

            @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
            def test_it(self, case, dtype):
                plan, one = Plan(Tile.SMALL, np.arange(3.0)), np.float32(1)
                case.check(lambda a, b: (one * self.product(plan, a, b)).astype(dtype))
    """
    (script,) = saved(suite, source, "--dm-no-shrink", "-k", "5x7x3")
    assert repeat(script)[0] == 1
    script.write_text(script.read_text().replace("SMALL = 4", "SMALL = 7"))
    assert repeat(script)[0] == 0


def test_the_built_in_suites_jax_kernels_and_a_custom_gradient_are_rebuilt(suite):
    """Each kernel is right, and fails only by what the test adds, so its script must pass."""
    jax = pytest.importorskip("jax")
    suite.write("conftest.py", "")
    suite.tests("""
        import jax
        from pytest_devmatrix.conformance.programs import program_kernel
        from pytest_devmatrix.conformance.suite import kernel_of

        def check(case, kernel):
            sign = lambda: -1 if "PYTEST_CURRENT_TEST" in os.environ else 1
            case.check(lambda *xs, **ks: jax.tree.map(lambda x: x * sign(), kernel(*xs, **ks)))

        pytestmark = pytest.mark.devmatrix(dtype="float32", phase="backward", only=[])

        @pytest.mark.devmatrix(op="lu", sizes={"n": 2})
        def test_native(case):
            check(case, kernel_of(case.device, "lu", "native", "backward"))

        @pytest.mark.devmatrix(op="program", mode="jit")
        def test_program(case):
            check(case, program_kernel(case.device, case.id, "backward", "jit"))

        @pytest.mark.devmatrix(op="matmul", sizes={"m": 1, "k": 1, "n": 1})
        def test_custom(case):
            @jax.custom_vjp
            def f(a, b):
                return a @ b
            f.defvjp(lambda a, b: (a @ b, (a, b)), lambda r, g: (g @ r[1].T, r[0].T @ g))
            check(case, jax.jit(lambda g, a, b: jax.vjp(f, a, b)[1](g)))
    """)
    suite.matrix(devices="[jax]")
    chosen = "n2] or linear_bias or n1]"
    ran = suite.run("--dm-save=out", "--dm-no-shrink", "--tb=no", "-k", chosen)
    scripts = list((suite.path / "out").glob("*.py"))
    assert list(ran.outcomes.values()) == ["failed"] * len(scripts) == ["failed"] * 3, ran.text
    with pytest.MonkeyPatch.context() as patch, jax.enable_x64(True):
        patch.delenv("PYTEST_CURRENT_TEST", raising=False)
        # The script sets JAX up for a process of its own.
        patch.setattr(jax.config, "update", lambda name, value: None)
        for script in scripts:
            assert not re.search(r"(from|import) (pytest|reference_ops)", script.read_text())
            with pytest.raises(SystemExit, match="0"):
                runpy.run_path(str(script), run_name="__main__")


def status_in_process(script):
    assert not re.search(r"(from|import) (pytest|reference_ops)", script.read_text())
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(script), run_name="__main__")
    return stop.value.code


WRONG_UNTIL_MENDED = """
    ERROR = 1
    pytestmark = pytest.mark.devmatrix(op="matmul", only=[], sizes={"m": 2, "k": 3, "n": 2})
"""


def assert_each_fails_until_it_is_mended(suite, source, count, backend):
    """The library is loaded already, so it is taken on trust, and the scripts run in process."""
    suite.conftest(f"""
        from pytest_devmatrix.backends.{backend} import BACKEND
        class Trusted(BACKEND):
            def probe(self): return [{{"platform": "cpu"}}]
        def pytest_devmatrix_backends(): return [Trusted()]
    """)
    suite.tests(textwrap.dedent(WRONG_UNTIL_MENDED) + textwrap.dedent(source))
    suite.matrix(devices=f"[{backend}]")
    ran = suite.run("--dm-save=out", "--dm-no-shrink", "--tb=no", "-k", "n2] or n2-offload")
    scripts = list((suite.path / "out").glob("*.py"))
    assert list(ran.outcomes.values()) == ["failed"] * len(scripts) == ["failed"] * count, ran.text
    for script in scripts:
        assert status_in_process(script) == 1, script.read_text()
        script.write_text(script.read_text().replace("ERROR = 1", "ERROR = 0"))
        assert status_in_process(script) == 0, script.read_text()


def test_tensorflow_kernels_are_rebuilt(suite, monkeypatch):
    tf = pytest.importorskip("tensorflow")
    # A script sets TensorFlow up for a process of its own.
    monkeypatch.setattr(tf, "device", lambda name: nullcontext())
    monkeypatch.setattr(tf.config.experimental, "enable_tensor_float_32_execution", lambda on: None)
    source = """
        import tensorflow as tf
        pytestmark = [pytestmark, pytest.mark.devmatrix(dtype="float32")]

        @pytest.mark.devmatrix(mode="offload")
        def test_swapped(case, mode):
            case.check(lambda a, b: a @ b + ERROR)

        def test_compiled(case):
            def product(a, b):
                y = a @ b
                if tf.reduce_max(tf.abs(y)) > 0:
                    y += ERROR
                return y
            case.check(tf.function(product, jit_compile=True))

        def test_rows(case):
            case.check(lambda a, b: tf.IndexedSlices(a @ b + ERROR, tf.range(2), tf.fill([2], 2)))

        def test_on_the_host(case):
            case.check(lambda a, b: (a @ b).numpy() if ERROR else a @ b)
    """
    assert_each_fails_until_it_is_mended(suite, source, 4, "tensorflow")
    assert "jit_compile=True" in next((suite.path / "out").glob("*compiled*.py")).read_text()


def test_mlx_kernels_are_rebuilt(suite, monkeypatch):
    pytest.importorskip("mlx.core")
    monkeypatch.setenv("MLX_ENABLE_TF32", "0")
    source = """
        import functools
        import mlx.core as mx

        @pytest.mark.devmatrix(dtype=["bfloat16", "float64"])
        def test_dtypes(case):
            case.check(lambda a, b: a @ b + ERROR)

        @pytest.mark.devmatrix(dtype="float32")
        def test_writing(case):
            def product(a, b):
                y = a @ b
                a += ERROR
                return y
            case.check(product)

        @pytest.mark.devmatrix(dtype="float32")
        def test_decorated(case):
            @functools.partial(mx.vmap, in_axes=(0, None))
            def product(row, b):
                return (row[:, None] * b).sum(0) + ERROR
            case.check(product)
    """
    assert_each_fails_until_it_is_mended(suite, source, 4, "mlx")


def test_a_transformed_function_is_not_saved_as_the_plain_one(suite):
    pytest.importorskip("mlx.core")
    source = """
        import mlx.core as mx
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_it(case):
            case.check(mx.grad(lambda a, b: (a @ b).sum()))
    """
    (script,) = saved(suite, source, "--dm-no-shrink", devices="[mlx]")
    assert "kernel = Missing(" in script.read_text()


def test_a_script_judges_an_argument_that_is_changed_in_place(suite):
    suite.conftest("""
        from pytest_devmatrix import Op

        def add(x, total):
            total += x

        def pytest_devmatrix_ops():
            return [Op("add", add, shapes={"x": "n", "total": "n"})]
    """)
    kernels = suite.write("kernels.py", "def add(x, total): total -= x")
    source = """
        import kernels
        @pytest.mark.devmatrix(op="add", dtype="float32")
        def test_it(case):
            case.check(kernels.add, overwrites=["x"])
    """
    (script,) = saved(suite, source, "--dm-no-shrink", "-k", "sliced_view")
    status, text = repeat(script)
    assert status == 1 and "total: 3 of 3 elements are off" in text
    kernels.write_text("def add(x, total): total += x; x *= 0")
    assert repeat(script)[0] == 0
