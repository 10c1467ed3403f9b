"""Many processes and hosts, through pytest-xdist."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

MIXED = """
    import numpy as np
    from pytest_devmatrix import assert_close
    HAS_TF32 = supports("tf32")
    @pytest.mark.devmatrix(op="max_pool", dtype="floating", ndim=[3, 4, 5])
    def test_pool(device, dtype, ndim):
        assert_close(device.asarray([1.0], dtype), np.ones(1))
        assert ndim != 4
    @pytest.mark.parametrize("x", [np.float64(1), np.int8(2), np.str_("a"), np.ones(2)])
    def test_plain(x): supports("tf32")
"""
RULES = (
    "when: {ndim: 5}, status: unsupported",
    "when: {ndim: 4, dtype: float32}, status: broken",
    "when: {needs: tf32}, status: skip",
    "when: {test: 'test_it.py::test_gone'}, status: skip",
)


def timeless(ran):
    lines = [
        {key: value for key, value in line.items() if key not in ("seconds", "started", "setups")}
        for line in ran.lines
    ]
    return sorted(lines, key=lambda line: (line["kind"], line.get("id", "")))


def test_the_summary_and_results_are_the_same_as_without_workers(suite, monkeypatch):
    suite.npus()
    suite.matrix(*RULES, devices="[numpy, strict]")
    suite.tests(MIXED)
    suite.tests("require('tf32')", "test_skipped.py")
    alone, shared = suite.run("-p", "xdist"), suite.run_workers()
    for line in shared.lines:
        if "rerun" in line:
            # Only the run with workers was started as a module.
            assert line["rerun"].startswith("python -m pytest ")
            line["rerun"] = line["rerun"].removeprefix("python -m ")
    assert timeless(shared) == timeless(alone)
    assert shared.summary == alone.summary and "test_gone" in shared.text


@pytest.mark.parametrize("flags", [[], ["--dm-device=npu,cpu"]])
def test_local_workers_share_one_probe_however_the_plugin_wakes(suite, monkeypatch, flags):
    monkeypatch.setenv("PROBE_LOG", str(suite.path / "probed"))
    suite.npus()
    suite.tests("@pytest.mark.devmatrix(op='lu')\ndef test_x(device): pass")
    result = suite.pytester.runpytest_subprocess("-p", "devmatrix", "-p", "xdist", "-n2", *flags)
    result.assert_outcomes(passed=3)
    result.stdout.fnmatch_lines(["devmatrix: devices: *alpha-npu*", "lu  1 pass*1 pass*1 pass"])
    assert (suite.path / "probed").read_text() == "alpha\n"


def test_a_results_file_elsewhere_does_not_move_the_workers_rootdir(suite, tmp_path):
    suite.matrix("when: {test: test_it.py}, status: skip")
    suite.tests("def test_x(): assert False")
    ran = suite.run_workers("--dm-results", str(tmp_path / "out.jsonl"), count=1)
    assert ran.result.parseoutcomes() == {"skipped": 1}


def test_a_shard_is_shared_out_between_workers_and_an_empty_one_passes(suite):
    suite.matrix()
    suite.tests("def test_x(): pass")
    runs = [suite.run_workers(f"--dm-shard={k}/2", count=1) for k in (1, 2)]
    assert [ran.status for ran in runs] == [0, 0]
    assert sorted(len(ran.cells) for ran in runs) == [0, 1]
    assert all(f"fingerprint {ran.header['fingerprint']}" in ran.text for ran in runs)


def test_bad_input_that_only_a_worker_finds_is_a_usage_error(suite):
    suite.npus("alpha beta")
    suite.matrix("when: {backend: beta}, status: skip", devices="")
    suite.tests("def test_x(): pass")
    suite.run_workers().assert_refused("as in --dm-device alpha-npu")


def test_workers_take_their_gpus_before_anything_loads_and_hand_them_on(suite, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,GPU-a1,2,5")
    monkeypatch.setenv("ZE_AFFINITY_MASK", "3,2,1,0")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    suite.matrix()
    suite.conftest("""
        if "PYTEST_XDIST_WORKER" in os.environ:
            with open("seen", "a") as file:
                names = ("CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_PREALLOCATE")
                print(*map(os.environ.get, [*names, "ZE_AFFINITY_MASK"]), file=file)
    """)
    suite.tests("""
        @pytest.mark.parametrize("n", range(8))
        def test_x(n):
            if os.environ["PYTEST_XDIST_WORKER"] == "gw1":
                os._exit(1)
    """)
    suite.run_workers("--dm-gpus-per-worker=2")
    seen = (suite.path / "seen").read_text().splitlines()
    assert sorted(seen) == ["2,5 false 1,0", "2,5 false 1,0", "7,GPU-a1 false 3,2"]
    suite.run_workers("--dm-gpus-per-worker=3").assert_refused("CUDA_VISIBLE_DEVICES")


def test_the_users_own_choice_of_preallocation_stays(suite, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    suite.matrix()
    suite.tests("def test_x(): assert os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] == 'true'")
    assert suite.run_workers(count=1).outcomes == {"test_x": "passed"}


SERVER = """
import socket, sys
import execnet
from execnet.script import socketserver
socketserver.execmodel = execnet.gateway_base.get_execmodel("thread")
socketserver.startserver(socket.socket(fileno=int(sys.argv[1])), loop=False)
"""


@contextmanager
def hosts(*places):
    """An execnet socket server on loopback for each (folder, environment); xdist's arguments."""
    arguments, servers = ["-p", "xdist", "--dist=load"], []
    for index, (folder, environment) in enumerate(places):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-c", SERVER, str(listener.fileno())]
            servers.append(
                subprocess.Popen(
                    command,
                    cwd=folder,
                    env={**os.environ, **environment},
                    pass_fds=[listener.fileno()],
                    stdout=subprocess.DEVNULL,
                )
            )
            port = listener.getsockname()[1]
        arguments += [f"--px=id=h{index}//socket=127.0.0.1:{port}", f"--tx=popen//via=h{index}"]
    try:
        yield arguments
    finally:
        for server in servers:
            server.kill()
            server.wait()


def test_two_socket_hosts_with_a_crash_give_the_outcomes_of_a_local_run(suite, monkeypatch):
    suite.matrix(*RULES, devices="[numpy, alpha]")
    suite.tests(
        MIXED.replace("dtype=", "device='numpy', dtype=") + "    def test_dies(): os._exit(3)"
    )
    suite.tests("@pytest.mark.devmatrix(device='alpha')\ndef test_npu(): pass", "test_npu.py")
    # The controller has no NPU of its own.
    with hosts(*[(suite.path, {"FAKE_NPUS": "alpha"})] * 2) as arguments:
        suite.conftest("_all = pytest_devmatrix_backends\n" + ALWAYS_KNOWN)
        remote = suite.run(*arguments, "--dm-device=numpy,alpha", process=True)
    suite.npus()
    local = suite.run_workers("--dm-device=numpy,alpha")
    assert "Traceback" not in remote.result.stderr.str()
    assert remote.outcomes == local.outcomes and remote.summary == local.summary
    assert (remote.outcomes["test_dies"], remote.outcomes["test_npu[alpha-npu]"]) == (
        "crashed",
        "passed",
    )


ALWAYS_KNOWN = """
def pytest_devmatrix_backends():
    return _all() + ([] if os.environ.get("FAKE_NPUS") else [Absent("alpha", ["npu"])])
"""


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"FAKE_NPUS": ""}, "the workers have different devices"),
        ({"NPU_VERSION": "2.0"}, "on h1: alpha-npu with version 2.0"),
    ],
)
def test_hosts_with_other_devices_are_refused(suite, second, cause):
    suite.npus()
    suite.tests("@pytest.mark.devmatrix\ndef test_x(): pass")
    with hosts((suite.path, {}), (suite.path, second)) as arguments:
        suite.run(*arguments, process=True).assert_refused(cause)


def test_a_host_without_the_matrix_is_refused(suite, tmp_path):
    suite.matrix()
    suite.tests("def test_x(): pass")
    suite.tests("def test_x(): pass", tmp_path / "test_it.py")
    with hosts((tmp_path, {})) as arguments:
        suite.run(*arguments, process=True).assert_refused(
            "on h0: it lacks the controller's matrix"
        )


def test_a_host_without_the_plugin_is_refused(suite, tmp_path):
    suite.matrix()
    suite.tests("def test_x(): pass")
    suite.write(tmp_path / "sitecustomize.py", "import sys\nsys.modules['pytest_devmatrix'] = None")
    with hosts((suite.path, {"PYTHONPATH": str(tmp_path)})) as arguments:
        ran = suite.run(*arguments, process=True)
    ran.assert_refused("on h0: pytest-devmatrix is not installed there")
