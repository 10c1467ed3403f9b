"""Asynchronous errors, broken devices, crashes and hangs."""

from xml.etree import ElementTree

import pytest

POISON = """
    from conftest import Npu
    @pytest.mark.devmatrix(ndim=[1, 2, 3, 4], device=["npu", "numpy"])
    def test_x(device, ndim):
        assert not Npu.dead or device.platform == "cpu"
        Npu.dead |= (device.name, ndim) == ("alpha-npu", 2)
"""


def test_an_asynchronous_error_lands_on_the_cell_that_caused_it(suite):
    suite.npus()
    suite.matrix("when: {ndim: 3}, status: broken, raises: OSError", devices="[npu]")
    suite.tests("""
        from conftest import Npu
        @pytest.fixture
        def late(ndim):
            yield
            Npu.pending = OSError("from the teardown") if ndim == 4 else None
        @pytest.mark.devmatrix(ndim=[1, 2, 3, 4, 5])
        def test_x(ndim, late):
            Npu.pending = OSError("launch failed") if ndim in (1, 3) else None
    """)
    ran = suite.run()
    assert list(ran.outcomes.values()) == ["failed", "passed", "xfailed", "error", "passed"]
    assert ran.cells["test_x[alpha-npu-1]"]["failure"]["message"] == "launch failed"


def test_an_asynchronous_error_does_not_hide_behind_a_skip_or_another_excuse(suite):
    suite.npus()
    suite.matrix(
        "when: {op: lu}, status: broken, raises: AssertionError",
        "when: [{op: fft}, {needs: tf32}], status: broken",
        devices="[npu]",
    )
    suite.tests("""
        from conftest import Npu
        def launch(): Npu.pending = OSError("launch failed")
        pytestmark = pytest.mark.devmatrix
        @pytest.mark.devmatrix(op="fft")
        def test_covered(): launch(); assert False
        @pytest.mark.devmatrix(op="lu")
        def test_not_covered(): launch(); assert False
        @pytest.mark.devmatrix(op="lu")
        class TestIt(unittest.TestCase):
            def test_case(self): launch(); assert False
        def test_skips(): launch(); require(mode="jit")
        def test_requires(): launch(); require("tf32")
        def test_expects():
            launch()
            with expect("tf32"): pass
    """)
    covered, *others = suite.run().cells.values()
    assert covered["outcome"] == "xfailed"
    assert [(c["outcome"], c["failure"]["type"]) for c in others] == [("failed", "OSError")] * 5


# What pytest-rerunfailures does.
RETRYING = """
    from _pytest.runner import runtestprotocol
    def pytest_runtest_protocol(item, nextitem):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        if any(report.failed for report in reports):
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        return True
    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(crashitem, sched):
        if not hasattr(sched, "has_retried"):
            sched.has_retried = sched.mark_test_pending(crashitem)
"""


@pytest.mark.parametrize("workers", [False, True])
def test_a_plugin_that_retries_does_not_hide_a_broken_device(suite, workers):
    suite.npus()
    suite.conftest(RETRYING)
    suite.tests(POISON)
    ran = suite.run_workers(count=1) if workers else suite.run()
    assert ran.status == 1 and ran.outcomes["test_x[alpha-npu-2]"] == "crashed"
    assert len(ran.of_kind("cell")) == 8


def test_without_workers_broken_devices_stop_and_others_go_on(suite):
    suite.npus("alpha beta")
    suite.matrix("when: {ndim: 2, backend: alpha}, status: flaky", devices="[npu, numpy]")
    suite.conftest("def pytest_collection_modifyitems(items): items.sort(key=lambda i: i.name)")
    suite.tests(POISON)
    ran = suite.run()
    assert list(ran.outcomes.values()) == ["passed", "crashed", *["not_run"] * 6, *["passed"] * 4]
    assert ran.status == 1 and ran.result.parseoutcomes()["failed"] == 1
    assert "beta-npu no longer works after this test: RuntimeError: illegal address" in ran.text
    assert "stopped working in test_it.py::test_x[alpha-npu-2]" in ran.lines[-10]["reason"]


def test_an_unmarked_test_is_checked_when_it_fails(suite):
    suite.npus()
    suite.tests("""
        from conftest import Npu
        def test_a():
            Npu.dead = True
            raise RuntimeError("the kernel's own message")
        def test_b(): pass
    """)
    ran = suite.run()
    assert ran.outcomes == {"test_a": "crashed", "test_b": "not_run"}
    assert "the kernel's own message" in ran.text


@pytest.mark.parametrize("dist", ["load", "loadfile"])
def test_with_workers_a_broken_device_costs_one_failure(suite, dist):
    suite.npus("alpha beta")
    suite.tests(POISON)
    ran = suite.run_workers("--dist", dist, "--junitxml=out.xml")
    outcomes = ran.outcomes
    assert outcomes.pop("test_x[alpha-npu-2]") == "crashed"
    assert list(outcomes.values()) == ["passed"] * 11 and len(ran.of_kind("cell")) == 12
    assert ran.result.parseoutcomes() == {"failed": 1, "passed": 11}
    cases = list(ElementTree.parse(suite.path / "out.xml").iter("testcase"))
    assert len(cases) == 12 and all(case.find("properties") is not None for case in cases)


CRASHES = """
    import ctypes
    @pytest.mark.parametrize("n", range({count}))
    def test_segfault(n): ctypes.string_at(0)
    @pytest.mark.parametrize("n", range(10))
    def test_fine(n): pass
    @pytest.mark.timeout(0.5)
    def test_hang(): sum(range(10**13))
"""


# Left to itself, xdist gives up after eight crashes of two workers.
@pytest.mark.parametrize(("dist", "count"), [("load", 10), ("loadscope", 2), ("worksteal", 2)])
def test_segfaults_and_a_hang_that_holds_the_gil_cost_just_those_cells(suite, dist, count):
    suite.matrix("when: {test: test_it.py}, unless: {test: '*test_fine*'}, status: flaky")
    suite.tests(CRASHES.format(count=count))
    ran = suite.run_workers("-p", "timeout", "--dist", dist)
    assert ran.outcomes == {
        **{f"test_segfault[{n}]": "crashed" for n in range(count)},
        **{f"test_fine[{n}]": "passed" for n in range(10)},
        "test_hang": "crashed",
    }
    assert len(ran.of_kind("start")) == len(ran.of_kind("cell")) == count + 11
    assert ran.result.parseoutcomes() == {"failed": count + 1, "passed": 10}
    assert ran.cells["test_hang"]["failure"]["kind"] == "timeout"
    assert ran.cells["test_segfault[0]"]["failure"]["kind"] == "crash"
    assert "pytest -p devmatrix 'test_it.py::test_segfault[0]'" in ran.text
    assert " -p timeout" in ran.cells["test_segfault[0]"]["rerun"]


def test_a_hang_in_the_teardown_of_a_failed_test_and_one_that_a_signal_ends(suite):
    suite.matrix()
    suite.tests("""
        @pytest.fixture
        def stuck():
            yield
            sum(range(10**13))
        @pytest.mark.timeout(0.5)
        def test_teardown(stuck): assert False
        @pytest.mark.timeout(0.5)
        def test_sleep(): time.sleep(60)
        def test_fine(): pass
    """)
    ran = suite.run_workers("-p", "timeout")
    assert ran.outcomes == {
        "test_teardown": "crashed",
        "test_sleep": "crashed",
        "test_fine": "passed",
    }


@pytest.mark.parametrize("limit", ["--max-worker-restart=0", "--maxfail=1"])
def test_the_users_own_limit_on_crashes_holds(suite, limit):
    suite.matrix()
    suite.tests("@pytest.mark.parametrize('n', range(9))\ndef test_x(n): os._exit(1)")
    ran = suite.run_workers(limit, count=1)
    assert sorted(ran.outcomes.values()) == ["crashed"] + ["not_run"] * 8
    assert ran.status != 0


def test_a_hang_is_ended_though_pytest_takes_or_cancels_the_timer(suite):
    suite.tests("""
        def test_hang(): sum(range(10**13))
        class TestIt(unittest.TestCase):
            def test_after_a_subtest(self):
                if pytest.version_tuple >= (9,):
                    with self.subTest(): assert False
                time.sleep(60)
    """)
    flags = ("--timeout=0.3", "-o", "faulthandler_timeout=600", "--dist=worksteal")
    ran = suite.run_workers("-p", "timeout", *flags)
    assert list(ran.outcomes.values()) == ["crashed"] * 2


def test_a_run_whose_worker_dies_while_collecting_does_not_pass(suite):
    suite.tests("""
        if os.environ["PYTEST_XDIST_WORKER"] == "gw1":
            while not os.path.getsize("results.jsonl"):
                time.sleep(0.02)
            os._exit(1)
        def test_x(): pass
    """)
    ran = suite.run_workers("--max-worker-restart=0")
    assert (ran.status, ran.outcomes) == (1, {"test_x": "not_run"})


def test_a_replacement_that_collects_other_tests_stops_the_run(suite):
    suite.tests("""
        if os.environ["PYTEST_XDIST_WORKER"] == "gw0":
            def test_crash(): os._exit(1)
        def test_a(): pass
        def test_b(): pass
    """)
    ran = suite.run_workers(count=1)
    ran.assert_refused("collected other tests, such as test_it.py::test_crash")
    assert ran.outcomes == {"test_crash": "crashed", "test_a": "not_run", "test_b": "not_run"}
