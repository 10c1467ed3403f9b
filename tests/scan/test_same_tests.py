"""With the patch and the rules, every test does the same work as before, on every machine."""

import os
import random
import re
import sys
from collections import Counter
from pathlib import Path

import numpy  # noqa: F401  An inner run forgets what it imports, and NumPy loads only once.
import pytest
from support.fakes import use_fake_accelerator
from support.generated_suites import CONFTEST, MACHINES, STRANGERS, VENDOR, Writer
from support.scanning import Scanned
from support.unittest_runs import python

from pytest_devmatrix.cli import main

FILES = 2
SEEDS = range(int(os.environ.get("SCAN_SEEDS", "2")))
WITH_RULES = ("-p", "devmatrix", "--dm-device=pretended", "--dm-matrix=rules.yaml")


class Generated(Scanned):
    """A project whose tests write down their work. `scan` passes over its hidden library."""

    def __init__(self, capture, pytester, monkeypatch):
        super().__init__(capture)
        self._pytester, self._monkeypatch = pytester, monkeypatch
        library, self._log = pytester.mkdir(".library"), pytester.path / "work.log"
        (library / "vendor.py").write_text(VENDOR)
        monkeypatch.syspath_prepend(library)
        monkeypatch.setenv("PYTHONPATH", str(library))
        monkeypatch.setenv("WORK_LOG", str(self._log))
        monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def convert(self):
        """Write the rules, apply the patch, and return how many checks got each verdict."""
        self._capture.readouterr()
        self.apply("--rules", "rules.yaml")
        return Counter({word: int(n) for n, word in re.findall(r"(?m)^ +(\d+) (\w+)", self.errors)})

    def under_pytest(self, facts, *arguments):
        self._monkeypatch.setenv("MACHINE", repr(facts))
        quickly = ("--assert=plain", "-qq", "-p", "no:cacheprovider", "-p", "no:logging", "-s")
        quickly += () if "devmatrix" in arguments else ("--noconftest",)
        assert self._pytester.inline_run(*quickly, *arguments).ret == 0
        return self._take_work()

    def under_unittest(self, facts, *modules):
        flags = " ".join(WITH_RULES) if Path("conftest.py").exists() else ""
        ran = python("-m", "unittest", *modules, MACHINE=repr(facts), PYTEST_ADDOPTS=flags)
        assert ran.status == 0, ran.text
        return self._take_work()

    def _take_work(self):
        self._log.touch()
        work = Counter(self._log.read_text().splitlines())
        self._log.unlink()
        return work


@pytest.fixture
def generated(pytester, monkeypatch, capsysbinary):
    return Generated(capsysbinary, pytester, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_suites_do_the_same_work_before_and_after(generated, capsysbinary, seed):
    writer = Writer(random.Random(seed))
    modules = {f"test_{number}": writer.file() for number in range(FILES)}
    others = {"test_traps": writer.traps(), "test_skipping": writer.skipping_module()}
    for name, text in {**modules, **others, "conftest": CONFTEST}.items():
        Path(f"{name}.py").write_text(text)
    amd, machines = MACHINES["rocm7"], MACHINES
    if has_supported := seed % 2 == 0:
        generated.supporting()
    else:
        machines = {"cuda12": MACHINES["cuda12"], "rocm7": amd, **STRANGERS}
    if seed % 4 in (1, 2):
        generated.always.clear()
    before = {name: generated.under_pytest(facts) for name, facts in machines.items()}
    chosen = writer.rng.choice(list(machines))
    by_itself = generated.under_unittest(machines[chosen], *modules)

    verdicts = generated.convert()
    assert min(verdicts["convertible"], verdicts["manual"]) >= 5
    assert verdicts["dead"] >= 5 or not has_supported

    for name, facts in machines.items():
        after = generated.under_pytest(facts, *WITH_RULES)
        assert (after - before[name], before[name] - after) == ({}, {}), name
    # unittest pays no heed to pytest's marks, but the rules that they became hold there too.
    after = generated.under_unittest(machines[chosen], *modules)
    assert (after - by_itself, (by_itself & before[chosen]) - after) == ({}, {}), chosen

    # The patch alone must show, or this test could not fail.
    placed = "test_traps.py::test_placed"
    assert generated.under_pytest(amd, placed)
    # With `device_from`, the test's copy for the CPU would run again, so `check` must say so.
    generated.supporting("include: [rules.yaml]\nsuite: {device_from: place}")
    assert len(generated.under_pytest(amd, placed, *WITH_RULES[:-1])) == 1
    capsysbinary.readouterr()
    assert main(["check"]) == 1
    assert b"have changed their meaning" in b"".join(capsysbinary.readouterr())


def test_a_suite_does_the_same_work_on_an_out_of_tree_accelerator(generated, monkeypatch):
    """PyTorch itself answers the checks, and the `devices` that `scan` wrote pick the device."""
    writer = Writer(random.Random(len(SEEDS)))
    Path("test_it.py").write_text(source := writer.torch_file())
    supported = "supported: {platform: [cpu, cuda, rocm, xpu, mps, npu]}"
    generated.supporting(matrix := f"profiles: {{npu: {{device: torch-npu}}}}\n{supported}")
    assert generated.convert()["convertible"] >= 10
    # A rule of our own shows which device the tests are judged for.
    when = "{platform: npu, test: 'test_it.py::TestIt::test_1'}"
    own = f"{{id: own, when: {when}, status: unsupported, reason: r}}"
    generated.supporting(f"{matrix}\ninclude: [rules.yaml]\nrules: [{own}]")
    # No rule names this copy, and one process for both spares an import of PyTorch.
    Path("original.py").write_text(source)
    use_fake_accelerator(monkeypatch)
    work = generated.under_unittest({"platform": "cpu"}, "original", "test_it")
    before, after = (
        {line.partition(".")[2] for line in work if line.startswith(module)}
        for module in ("original", "test_it")
    )
    assert (before - after, after - before) == ({"TestIt.test_1 2"}, set())


def test_a_run_stops_if_a_scanned_rule_would_be_judged_for_the_cpu_beside_a_gpu(
    generated, pytester
):
    Path("conftest.py").write_text(CONFTEST)
    Path("words.yaml").write_text(
        "devices: [pretended, numpy]\nconditions: {amd: {platform: rocm}}"
    )
    Path("test_it.py").write_text(
        "import pytest\nfrom vendor import is_hip as amd, work\n"
        "@pytest.mark.skipif(amd, reason='r')\ndef test_gap(): work(1)\ndef test_plain(): work(2)\n"
    )
    Path("devmatrix.yaml").write_text("devmatrix: 1\nprofiles: {it: {device: pretended-rocm}}")
    generated.apply("--rules", "rules.yaml", "--vocabulary", "words.yaml")
    generated.supporting("include: [rules.yaml]")
    on_the_cpu = ("-p", "devmatrix", "--dm-device=numpy")
    assert len(generated.under_pytest(STRANGERS["cpu"], *on_the_cpu)) == 2
    assert len(generated.under_pytest(MACHINES["rocm7"], *on_the_cpu, "-k", "plain")) == 1
    stopped = pytester.runpytest_inprocess(*on_the_cpu)
    assert stopped.ret == pytest.ExitCode.USAGE_ERROR
    stopped.stderr.fnmatch_lines(["*would see pretended-rocm*test_gap judged for numpy-cpu*"])
