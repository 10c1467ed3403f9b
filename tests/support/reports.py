"""For tests of reports: a small set of results, and the command that renders one."""

import math
from dataclasses import replace

from markdown_it import MarkdownIt
from support import runs

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, RuleRecord

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=x onerror=hacked=1> | *a* _b_ `c` [d](e)"
)
RERUN = "pytest 't.py::test_conv[```]' --dm-seed=7"
RULES = (
    RuleRecord(
        "no-half", "no 16-bit kernel", "m.yaml:3", Status.UNSUPPORTED, link="https://a.example"
    ),
    RuleRecord("odd", HOSTILE, "m.yaml:9", Status.BROKEN, link="javascript:hacked=1"),
)


def cell(device, op, dtype, outcome, name="", phase="forward", **more):
    axes = {"op": op, "dtype": dtype, "phase": phase}
    cell_id = f"t.py::test_{op}[{device}-{dtype}-{phase}{name}]"
    return CellRecord(cell_id, device, Outcome(outcome), axes=axes, **more)


def run_of(device, cells, **header):
    [run] = runs.job(1, device, device, [c.id for c in cells], rules=RULES, **header)
    return replace(run, cells=tuple(cells))


def sample():
    skipped = {"status": Status.UNSUPPORTED, "rules": ("no-half",)}
    wrong = Failure(FailureKind.ASSERTION, "worst at [0, 3]\nas accurate as TF32", "AssertionError")
    gpu = [
        cell("cupy-rocm", "conv", "float32", "passed", bound_used=0.25),
        cell(
            "cupy-rocm",
            "conv",
            "float32",
            "failed",
            "",
            "backward",
            failure=wrong,
            bound_used=math.inf,
            where="t.py:12",
            rerun=RERUN,
        ),
        cell("cupy-rocm", "conv", "float16", "skipped", **skipped),
        cell("cupy-rocm", "lu", "float16", "skipped", **skipped),
        cell(
            "cupy-rocm",
            "lu",
            "float32",
            "xfailed",
            HOSTILE,
            status=Status.BROKEN,
            rules=("odd",),
            failure=Failure(FailureKind.EXCEPTION, HOSTILE, "KeyError"),
        ),
    ]
    cpu = [cell("numpy-cpu", "conv", dtype, "passed") for dtype in ("float16", "float32")]
    declared = [
        cell("cupy-cuda", "conv", "float32", "not_run"),
        cell("cupy-cuda", "conv", "float16", "not_run", **skipped),
    ]
    return [
        run_of("cupy-rocm", gpu, seed=7),
        run_of("numpy-cpu", cpu),
        run_of("cupy-cuda", declared, assumed="h100"),
    ]


def report(folder, name, given=None, *flags):
    folder.mkdir(exist_ok=True)
    files = runs.save(given or sample(), folder)
    assert main(["report", *files, "-o", str(folder / name), *flags]) == 0
    return folder / name


def rendered(path):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(path.read_text())


def show(page, folder, given):
    page.goto(report(folder / "other", "r.html", given).as_uri())


def square(page, name):
    return page.get_by_role("button", name=name)
