"""The proof covers what each id stands for."""

import pytest

# A set's order differs by process; ORDER stands in for that, so that the tests are certain.
PRELUDE = """
    import dataclasses, enum, functools, pathlib, random, tempfile, uuid
    import numpy as np
    def unordered(values):
        return list(values)[:: int(os.environ["ORDER"])]
    @dataclasses.dataclass
    class Config:
        size: int
    class Hostile:
        def __getattr__(self, name):
            raise AttributeError(name)
        def __repr__(self):
            raise RuntimeError
"""
FROM_A_SET = {
    "dtypes": "np.dtype(c) for c in 'efdFD'",
    "tuples": "(c, 1) for c in 'ab'",
    "objects": "Config(n) for n in (1, 2)",
    "arrays": "np.arange(n) for n in (1, 2)",
    "random_arrays": "np.random.rand(3).astype(c) for c in 'fd'",
    "partials": "functools.partial(int, base=n) for n in (2, 3)",
    "closures": "(lambda n: lambda: n)(n) for n in (2, 3)",
    "slices": "slice(n) for n in (2, 3)",
}
HARMLESS = {
    "random": "[np.random.rand(3), np.random.rand(3), np.random.rand(2).astype('f')]",
    "random_lists": "[[random.random()], [random.random()]]",
    "addresses": "unordered([object(), object()])",
    "paths": "[pathlib.Path(tempfile.gettempdir(), uuid.uuid4().hex) for _ in 'ab']",
    "inner_sets": "[set(unordered([0, 8, 16])), dict.fromkeys(unordered('ab'))]",
    "named_by_id": "unordered(['a', 'b'])",
    "hostile": "[Hostile(), [Hostile()]]",
    "cycles": "[(a := []).append(a) or a, [1]]",
}


def source(values):
    return PRELUDE + "".join(
        f"    @pytest.mark.parametrize('x', {text})\n    def test_{name}(x): pass\n"
        for name, text in values.items()
    )


@pytest.fixture
def shards(run, monkeypatch):
    def shards():
        for k, order in ((1, "1"), (2, "-1")):
            monkeypatch.setenv("ORDER", order)
            yield run(f"{k}.jsonl", f"--dm-shard={k}/2")

    return shards


def test_shards_that_number_the_same_parameters_differently_fail(suite, shards, command):
    values = {name: f"unordered({text})" for name, text in FROM_A_SET.items()}
    suite.tests(
        source({**values, **HARMLESS, "own_ids": "unordered([1, 2]), ids=['a', 'b']"})
        + """
    @pytest.mark.devmatrix(dtype=["float32", "float64"])
    @pytest.mark.parametrize("data", [np.random.rand(2), np.random.rand(2)])
    @pytest.mark.parametrize("shape", unordered([(1,), (2,)]))
    def test_stacked(device, dtype, shape, data): pass
    @pytest.fixture(params=unordered([(1,), (2,)]))
    def size(): pass
    def test_fixture(size): pass
    from absl.testing import parameterized
    class TestIt(parameterized.TestCase):
        @parameterized.parameters(unordered([("a",), ("b",)]))
        def test_absl(self, word): pass
    """
    )
    out = command("merge", *shards(), "--verbose", exits=1)
    assert "hold the same parameters under different ids" in out
    named = {line.rpartition("::test_")[2] for line in out.splitlines() if "::test_" in line}
    assert named == {*FROM_A_SET, "own_ids", "stacked", "fixture", "absl"}


def test_random_data_addresses_and_temporary_paths_raise_no_alarm(suite, shards, command):
    suite.tests(source(HARMLESS))
    command("merge", *shards(), exits=0)


@pytest.mark.parametrize("is_harmless", [True, False])
def test_workers_are_compared_too(suite, is_harmless):
    order = "1 if os.environ['PYTEST_XDIST_WORKER'] == 'gw0' else -1"
    values = HARMLESS if is_harmless else {"dtypes": f"unordered({FROM_A_SET['dtypes']})"}
    values = {name: text for name, text in values.items() if name != "named_by_id"}
    suite.tests(source(values).replace('int(os.environ["ORDER"])', order))
    ran = suite.run_workers()
    if is_harmless:
        assert ran.status == 0
    else:
        ran.assert_refused("under different ids in test_it.py::test_dtypes")
