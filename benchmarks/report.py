"""How long the HTML report of 100,000 cells takes to open, filter and answer a click in Chromium.

The peer is the same page with one cell in it.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.report import report_of, to_html
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, RuleRecord
from pytest_devmatrix.results.proof import Evidence, prove

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import runs
from support.browser import CHROMIUM, chromium

OPS = [f"op{n}" for n in range(20)]
DEVICES = ["cupy-cuda", "cupy-rocm", "torch-cuda", "jax-cuda"]
RULES = tuple(RuleRecord(f"r{n}", f"reason {n}", f"m.yaml:{n}", Status.SKIP) for n in range(1000))
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
LIMIT_SECONDS = 3


def cells_on(device, count, rng):
    for n in range(count):
        op, dtype = rng.choice(OPS), rng.choice(GROUPS["inexact"])
        cell = CellRecord(
            f"tests/test_{op}.py::test_{n % 50}[{device}-{dtype}-case-{n}]",
            device,
            Outcome.PASSED,
            axes={"op": op, "dtype": dtype, "ndim": n % 5, "phase": "forward"},
            seconds=rng.random(),
            bound_used=rng.random(),
        )
        if n % 3 == 1:
            rules = (rng.choice(RULES).id,)
            cell = replace(cell, outcome=Outcome.SKIPPED, status=Status.SKIP, rules=rules)
        elif n % 50 == 2:
            failure = Failure(FailureKind.ASSERTION, f"element {n} is wrong\n" * 10)
            cell = replace(cell, outcome=Outcome.FAILED, failure=failure)
        yield cell


def write(path, devices, count):
    rng, jobs = random.Random(0), []
    for device in devices:
        cells = tuple(cells_on(device, count, rng))
        [run] = runs.job(1, device, device, [cell.id for cell in cells], rules=RULES)
        jobs.append(replace(run, cells=cells))
    path.write_text(to_html(report_of(prove(Evidence(jobs)))), encoding="utf-8")
    return path


def timed(page, action):
    began = time.perf_counter()
    action()
    page.evaluate(PAINTED)
    return time.perf_counter() - began


def measure(browser, path):
    page = browser.new_page()
    opening = timed(page, lambda: page.goto(path.as_uri()))
    searching = timed(page, lambda: page.evaluate("go(changed('', {q: 'test case-'}))"))
    clicking = timed(page, lambda: page.evaluate("document.querySelector('.square').click()"))
    page.close()
    return opening, searching, clicking


def main():
    if CHROMIUM is None:
        sys.exit("this needs Chromium on the PATH, or DEVMATRIX_TEST_CHROMIUM")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        small = write(Path(folder, "small.html"), DEVICES[:1], 1)
        large = write(Path(folder, "large.html"), DEVICES, 25_000)
        print(f"The file has {large.stat().st_size / 1e6:.1f} MB.\n")
        peer, ours = (
            list(map(min, zip(*(measure(browser, path) for _ in range(3)), strict=True)))
            for path in (small, large)
        )
    print("| At 100,000 cells | Seconds | Over one cell | At most |\n|---|---|---|---|")
    limits = (f"{LIMIT_SECONDS} s", "", "")
    for what, seconds, base, limit in zip(
        ("Open", "Search", "Click"), ours, peer, limits, strict=True
    ):
        print(f"| {what} | {seconds:.2f} | {seconds / base:.1f} | {limit} |")
    return int(ours[0] > LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
