import os
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from support.devices import assumed, names, probed, reasons

from pytest_devmatrix import Backend, Device
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.devices import by_name, discover, to_host

NPU = [{"platform": "npu", "version": "1.2"}]


def backend(probe=lambda: NPU, name="myrt", **members):
    return type("MyRuntime", (Backend,), {"name": name, "probe": staticmethod(probe), **members})()


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def test_a_name_and_a_probe_make_a_device_that_a_cell_can_run_on():
    least = backend()
    [info] = discover([least]).devices
    device = Device(least, info)
    assert (device.name, device.facts["version"], info.is_accelerator) == ("myrt-npu", "1.2", True)
    assert {"os", "machine", "python"} < set(device.facts)
    device.warm_up()
    with device.activated():
        assert device.dtype("float16") == "float16"
    device.check()
    assert (device.is_loaded, device.native, info.modes) == (True, None, {"eager"})
    with pytest.raises(NotImplementedError, match=r"myrt-npu has no arrays: define namespace\(\)"):
        device.asarray([1.0])
    with pytest.raises(NotImplementedError, match=r"define namespace\(\) on MyRuntime"):
        device.xp  # noqa: B018


def test_a_namespace_is_enough_for_arrays():
    import array_api_strict as xp

    own = backend(
        namespace=lambda self, device: xp, native=lambda self, device: xp.Device("device2")
    )
    device = assumed("myrt-npu", [own])
    x = device.asarray([1, 2], device.dtype("float32"))
    assert (x.dtype, x.device, device.holds(x)) == (xp.float32, xp.Device("device2"), True)
    assert device.to_numpy(x).tolist() == [1, 2]


def test_opaque_buffers_and_dtypes_need_only_their_conversions():
    class Buffer:
        def __init__(self, data):
            self.data = data

    own = backend(
        asarray=lambda self, device, host: Buffer(host),
        to_numpy=lambda self, device, array: array.data,
        dtypes=lambda self, facts: ["half", np.int8],
        dtype=lambda self, device, name: {"int8": 0, "float16": 1, "bfloat16": 2}[name],
    )
    device = assumed("myrt-npu", [own])
    assert device.info.dtypes == {"float16", "bfloat16", "int8"}
    back = to_host(device.asarray([1, 2], device.dtype("float16")))
    assert (back.dtype, back.tolist()) == (np.float16, [1, 2])
    assert to_host([3]).tolist() == [3]


def test_the_health_check_synchronises_first_and_warming_up_happens_once():
    calls = []
    own = backend(
        synchronize=lambda self, device: calls.append("synchronize"),
        check=lambda self, device: calls.append("check"),
    )
    device = assumed("myrt-npu", [own])
    device.warm_up()
    device.warm_up()
    assert calls == ["synchronize", "check"]


def test_a_backend_replaces_the_built_in_of_its_name_in_any_order():
    own = backend(name="numpy")
    for backends in ([own, *builtin_backends()], [*builtin_backends(), own]):
        assert names(discover(backends, ["numpy"])) == ["numpy-npu"]
        order = list(by_name([backend(name="z"), backend(name="a"), *backends]))
        assert [n for n in order if n in ("numpy", "jax", "a", "z")] == ["numpy", "jax", "a", "z"]


@pytest.mark.parametrize(
    ("probe", "why"),
    [
        (list, "no device"),
        (raising(ModuleNotFoundError("no myrt", name="myrt")), "not installed"),
        (raising(ModuleNotFoundError("no six", name="six")), "broken: ModuleNotFoundError: no six"),
        (raising(OSError("fan\n\x1b[31mstopped")), "broken: OSError: fan [31mstopped"),
        (lambda: sys.exit(3), "broken: SystemExit: 3"),
        (lambda: os._exit(0), "broken: the probe exited with status 0"),
        (
            lambda: pytest.skip("no card"),
            "broken: the probe exited with status 1: Skipped: no card",
        ),
        (lambda: signal.raise_signal(signal.SIGSEGV), "broken: the probe was killed by SIGSEGV"),
        (lambda: None, "broken: probe() must return a list, with a mapping of facts for each"),
        (lambda: NPU[0], "broken: probe() must return a list"),
        (lambda: ["npu"], "broken: probe() must give a mapping of facts, not str"),
        (
            lambda: [{"version": "1"}],
            "broken: probe() gave a mapping of facts that has no 'platform'",
        ),
        (lambda: [{"platform": "my npu"}], "broken: probe() gave the platform 'my npu'; use lower"),
        (lambda: NPU * 2, "broken: probe() gave the platform 'npu' twice"),
        (lambda: [{**NPU[0], "v": (1, 2)}], "broken: probe() gave (1, 2) for the fact 'v'"),
        (lambda: [{**NPU[0], "v": float("nan")}], "broken: probe() gave nan for the fact 'v'"),
        (lambda: [{**NPU[0], 3: 1}], "broken: probe() gave a fact named 3"),
    ],
)
def test_a_probe_that_finds_nothing_says_why(probe, why, capfd):
    found = discover([backend(probe)])
    assert (names(found), reasons(found)["myrt"][: len(why)]) == ([], why)
    for pattern in ("myrt", "myrt-npu", "gpu", "npu"):
        with pytest.raises(BadInputError) as error:
            found.require([pattern])
        assert f"myrt: {why}" in str(error.value)
    assert capfd.readouterr() == ("", "")


def test_a_secret_in_a_long_cause_is_masked_before_the_cause_is_cut(monkeypatch):
    monkeypatch.setenv("MYRT_TOKEN", "abcdefgh-ijklmnop")
    error = OSError(f"{'x' * 140} abcdefgh-ijklmnop {'y' * 300}")
    assert "abcd" not in reasons(discover([backend(raising(error))]))["myrt"]


def test_a_working_backend_is_not_blamed_for_a_pattern():
    with pytest.raises(BadInputError) as error:
        probed("rcom", backends=[backend()]).require(["rcom"])
    assert str(error.value) == "unknown device 'rcom'; did you mean 'rocm'?"


@pytest.mark.parametrize("fork", [True, False])
def test_facts_are_plain_with_fork_and_without(monkeypatch, fork):
    if not fork:
        monkeypatch.delattr(os, "fork")
    facts = {"platform": "NPU", "a": np.int64(2), "b": np.True_, "c": np.str_("x"), "d": None}
    [info] = discover([backend(lambda: [{**facts, "pid": os.getpid()}])]).devices
    assert [repr(info.facts.get(name)) for name in "abcd"] == ["2", "True", "'x'", "None"]
    assert (info.name, info.facts["pid"] != os.getpid()) == ("myrt-npu", fork)


def test_forking_beside_jax_and_its_threads_warns_of_nothing(recwarn, capfd):
    assumed("jax-cpu").warm_up()
    assert names(discover([backend(lambda: print("noise") or NPU)])) == ["myrt-npu"]
    assert (list(recwarn), capfd.readouterr()) == ([], ("", ""))


def test_probes_run_side_by_side(tmp_path):
    def meet(mine, theirs):
        (tmp_path / mine).touch()
        while not (tmp_path / theirs).exists():
            time.sleep(0.01)
        return NPU

    pair = [backend(lambda: meet("a", "b"), "a"), backend(lambda: meet("b", "a"), "b")]
    assert names(discover(pair)) == ["a-npu", "b-npu"]


@pytest.mark.parametrize(("seconds", "limit", "found"), [(0, "60", ["myrt-npu"]), (60, "1", [])])
def test_nothing_that_a_probe_started_outlives_it(monkeypatch, seconds, limit, found):
    monkeypatch.setenv("DEVMATRIX_PROBE_TIMEOUT", limit)
    reader, writer = os.pipe()

    def probe():
        subprocess.Popen(["sleep", "60"], pass_fds=[writer])
        time.sleep(seconds)
        return NPU

    assert names(discover([backend(probe)])) == found
    os.close(writer)
    closed_by_all = select.select([reader], [], [], 10)[0]
    os.close(reader)
    assert closed_by_all


@pytest.mark.parametrize(
    ("members", "pattern", "is_probed"),
    [
        ({}, "numpy-cpu", False),
        ({}, "npu", True),
        ({}, "myrt-npu", True),
        ({"platforms": ["npu"]}, "dsp", False),
        ({"module": "no_such_runtime"}, "npu", False),
    ],
)
def test_a_backend_is_probed_only_if_it_could_match(tmp_path, members, pattern, is_probed):
    probed(pattern, backends=[backend(lambda: (tmp_path / "probed").touch() or NPU, **members)])
    assert (tmp_path / "probed").exists() == is_probed


@pytest.mark.parametrize(
    ("backends", "message"),
    [
        ([type(backend())], r"gave the class MyRuntime; give an instance"),
        (["myrt"], "gave 'myrt', which is not a Backend"),
        ([Backend()], "has no name"),
        ([backend(name="My Runtime")], "is named 'My Runtime'; use lower-case"),
        ([backend(name="cuda")], "which as a pattern means a platform"),
        ([backend(platforms="npu")], "its 'platforms' must be a list of names.*not 'npu'"),
        (
            [backend(platforms=["nup"])],
            "found the platform 'npu', but its 'platforms' has only",
        ),
        ([backend(), backend()], "two backends are named 'myrt'"),
        ([backend(dtypes=lambda self, facts: ["flaot32"])], r"dtypes\(\).*did you mean 'float32'"),
        ([backend(modes=lambda self, facts: "jit")], r"modes\(\) must return a list"),
        ([backend(precisions=raising(KeyError("arch")))], r"precisions\(\) raised KeyError"),
    ],
)
def test_a_badly_made_backend_is_refused(backends, message):
    with pytest.raises(BadInputError, match=message):
        discover(backends)


def test_further_facts_see_the_device_and_can_change_its_dtypes():
    own = backend(dtypes=lambda self, facts: ["half"] if facts.get("small") else ["float32"])
    [info] = discover([own], extra_facts=lambda d: {"small": d.facts["version"] == "1.2"}).devices
    assert (info.facts["small"], info.dtypes) == (True, {"float16", "bfloat16"})


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda device: ["a"], "must give a mapping of facts, not list"),
        (lambda device: {"a": object}, "for the fact 'a'"),
        (lambda device: {"platform": "cuda"}, "may not change the fact 'platform'"),
        (raising(KeyError("arch")), "raised KeyError: 'arch'"),
    ],
)
def test_bad_further_facts_name_the_hook_and_device(hook, message):
    with pytest.raises(BadInputError, match=rf"pytest_devmatrix_facts\(numpy-cpu\) .*{message}"):
        probed("numpy", extra_facts=hook)
