"""How long the HTML report of 100,000 cells takes to open, filter and answer a click in Chromium.

The peer is the same page with one cell in it.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.judge.comparison import Comparison
from pytest_devmatrix.judge.error_map import error_map
from pytest_devmatrix.report import report_of, to_html
from pytest_devmatrix.results import CellRecord, Failure, FailureKind, RuleRecord
from pytest_devmatrix.results.proof import Evidence, prove

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import runs
from support.browser import CHROMIUM, chromium

OPS = [f"op{n}" for n in range(20)]
DEVICES = ["cupy-cuda", "cupy-rocm", "torch-cuda", "jax-cuda"]
RULES = tuple(RuleRecord(f"r{n}", f"reason {n}", f"m.yaml:{n}", Status.SKIP) for n in range(1000))
SIZES = (1, 2, 3, 5, 7, 8, 16, 17, 31, 32, 33, 64, 100, 127, 128, 129, 131, 200, 256, 257, 300)
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
LIMIT_SECONDS = 3


def wrong_product(sizes):
    """The failure of a product that is wrong from row 16 on, with its call and its map."""
    m, k, n = sizes.values()
    errors = np.random.default_rng(k).exponential(1e4, (m, n))
    errors[: min(16, m - 1)] = 0
    found = Comparison("result", errors, np.zeros((m, n)), 1.0)
    call = f"matmul(a=float32[{m}, {k}], b=float32[{k}, {n}])"
    details = {"kernel_call": call, "error_map": error_map(found)}
    return Failure(FailureKind.ASSERTION, found.report(), "AssertionError", **details)


def cells_on(device, count, rng):
    for n in range(count):
        op, dtype = rng.choice(OPS), rng.choice(GROUPS["inexact"])
        sizes = {name: rng.choice(SIZES) for name in "mkn"}
        cell = CellRecord(
            f"tests/test_{op}.py::test_{n % 50}[{device}-{dtype}-case-{n}]",
            device,
            Outcome.PASSED,
            axes={"op": op, "dtype": dtype, "ndim": n % 5, "phase": "forward"},
            seconds=rng.random(),
            bound_used=rng.random(),
            sizes=sizes,
        )
        if n % 3 == 1:
            rules = (rng.choice(RULES).id,)
            cell = replace(cell, outcome=Outcome.SKIPPED, status=Status.SKIP, rules=rules)
        # One test in four has a bug, and a few cells fail for no reason that sizes could tell.
        elif (n % 50 < 12 and sizes["m"] > 128) or rng.random() < 0.002:
            cell = replace(cell, outcome=Outcome.FAILED, failure=wrong_product(sizes))
        yield cell


def write(path, devices, count):
    rng, jobs = random.Random(0), []
    for device in devices:
        cells = tuple(cells_on(device, count, rng))
        [run] = runs.job(1, device, device, [cell.id for cell in cells], rules=RULES)
        jobs.append(replace(run, cells=cells))
    began = time.process_time()
    path.write_text(to_html(report := report_of(prove(Evidence(jobs)))), encoding="utf-8")
    seconds, size = time.process_time() - began, path.stat().st_size / 1e6
    print(f"{report.headline}: {size:.1f} MB, written in {seconds:.1f} s of CPU.\n")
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
