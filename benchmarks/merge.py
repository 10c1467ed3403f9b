"""The CPU time of `merge`, `report` and `diff` on 100,000 cells in 16 shards, as whole commands.

The peer is a Python process that only passes each line of the same files to `json.loads`.
"""

import os
import random
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from _timing import best_times, children_time

from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.results import (
    CellRecord,
    EndRecord,
    RuleRecord,
    RunRecord,
    Shard,
    Writer,
)
from pytest_devmatrix.results.records import Start
from pytest_devmatrix.results.roster import pack_roster
from pytest_devmatrix.shards import NO_TIMINGS, split

CELLS, SHARDS = 100_000, 16
DEVICE = DeviceInfo.from_json({"name": "cupy-rocm"})
RULE = RuleRecord("no-complex", "no complex GEMM", "devmatrix.yaml:9", Status.UNSUPPORTED)
PEER = "import json, sys\nfor f in sys.argv[1:]:\n for line in open(f): json.loads(line)"


def cell(number, rng):
    """A record as full as those of a test with a case. A rule skips one in five."""
    dtype = rng.choice(["float16", "bfloat16", "float32", "float64", "complex64"])
    sizes = {name: rng.randint(1, 300) for name in "mkn"}
    case = "-".join(f"{name}{size}" for name, size in sizes.items()) + f"-batch{number}"
    test = f"tests/test_{number % 200}.py::test_{number % 1999}"
    skipped = {
        "outcome": Outcome.SKIPPED,
        "status": RULE.status,
        "rules": (RULE.id,),
        "reason": f"{RULE.id}: {RULE.reason} ({RULE.where})",
    }
    passed = {
        "outcome": Outcome.PASSED,
        "seconds": rng.random(),
        "bound_used": rng.random(),
        "arithmetic": (),
    }
    return CellRecord(
        f"{test}[{DEVICE.name}-{dtype}-{case}]",
        DEVICE.name,
        axes={"op": "matmul", "dtype": dtype, "phase": "forward", "ndim": 3},
        needs=("batched",),
        params={"case": case},
        sizes=sizes,
        values="normal",
        options={"batching": "all", "real": None, "view": None},
        **(skipped if dtype == "complex64" else passed),
    )


def write_shards(folder):
    rng = random.Random(0)
    cells = {each.id: each for each in (cell(number, rng) for number in range(CELLS))}
    whole = split(cells, SHARDS, NO_TIMINGS)
    shards = dict(enumerate(map(sorted, whole.shards), 1))
    roster = pack_roster((k, Cell(id, DEVICE, cells[id].axes)) for k in shards for id in shards[k])
    for index, ids in shards.items():
        writer = Writer(folder / f"shard-{index}.jsonl")
        writer.write(
            RunRecord(
                devices=(DEVICE,),
                rules=(RULE,),
                planned=tuple(ids),
                started="2026-01-01T00:00:00.000000+00:00",
                job="mi300",
                shard=Shard(index, SHARDS),
                fingerprint=whole.fingerprint,
                selected=CELLS,
                required=(DEVICE.name,),
                roster=roster,
            )
        )
        for id in ids:
            if cells[id].outcome.ran:
                writer.write(Start(id, "tests/test_0.py:9", f"pytest -p devmatrix '{id}'"))
            writer.write(cells[id])
        writer.write(EndRecord(0, 600.0))
        writer.close()
    return sorted(path.name for path in folder.glob("shard-*"))


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = write_shards(Path(folder))

        def python(*arguments, **variables):
            command, env = [sys.executable, *arguments], os.environ | variables
            return partial(
                subprocess.run, command, cwd=folder, env=env, check=True, capture_output=True
            )

        devmatrix = partial(python, "-m", "pytest_devmatrix")
        outputs = ["-o", "merged.jsonl", "--timings", "timings.json"]
        commands = {
            "the peer": python("-c", PEER, *files),
            "`merge`": devmatrix("merge", *files),
            "`merge -o --timings`": devmatrix("merge", *files, *outputs),
            "`merge`, with a secret to mask": devmatrix("merge", *files, API_TOKEN="x7Kq" * 10),
            "`report`, as HTML": devmatrix("report", *files, "-o", "report.html"),
            "`diff` of two merged files": devmatrix("diff", "merged.jsonl", "merged.jsonl"),
        }
        seconds = best_times(commands.values(), 3, children_time)
    print(f"| {CELLS:,} cells | CPU time, s | Over the peer |\n|---|---|---|")
    for name, time in zip(commands, seconds, strict=True):
        print(f"| {name} | {time:.2f} | {time / seconds[0]:.1f} |")


if __name__ == "__main__":
    main()
