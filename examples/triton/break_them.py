"""Makes one mistake at a time in a copy of the kernels, and shows that the tests then fail."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent

# The test, the mistake, the right text and the wrong one.
MISTAKES = [
    ("matmul", "a load with no mask along k", "(rows < m) & (across < k)", "rows < m"),
    (
        "matmul",
        "a store with no mask on rows",
        "total, (rows < m) & (columns < n)",
        "total, columns < n",
    ),
    ("matmul", "no tile offset", "tl.program_id(1) * TILE + ", ""),
    ("softmax", "a load with no mask", ', at < n, -float("inf")', ""),
    ("softmax", "a store with no mask", "/ total, here < n", "/ total"),
    ("softmax", "no tile offset", "here = start + ", "here = "),
]


def plant(folder, number, right, wrong):
    kernels = (HERE / "triton_kernels.py").read_text()
    assert kernels.count(right) == 1
    (folder / f"kernels{number}.py").write_text(kernels.replace(right, wrong))
    tests = (HERE / "test_triton_kernels.py").read_text()
    (folder / f"test_{number}.py").write_text(tests.replace("triton_kernels", f"kernels{number}"))


def failed_cells():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("pytest.ini", "conftest.py"):
            shutil.copy(HERE / file, folder)
        command = [sys.executable, "-m", "pytest", "--dm-results=results.jsonl", "--dm-no-shrink"]
        # The interpreter is slow, so only the calls with a size just past a tile run.
        command += ["--tb=no", "-k", "float32 and 131"]
        for number, (test, _, right, wrong) in enumerate(MISTAKES):
            plant(folder, number, right, wrong)
            command.append(f"test_{number}.py::test_{test}")
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if run.returncode not in (0, 1):
            sys.exit(f"pytest exited with {run.returncode}:\n{run.stdout}{run.stderr}")
        lines = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
        return [line for line in lines if line.get("failure", {}).get("kind") == "assertion"]


def main():
    failed, missed = failed_cells(), 0
    for number, (test, mistake, *_) in enumerate(MISTAKES):
        own = [cell["failure"] for cell in failed if cell["id"].startswith(f"test_{number}.py")]
        print(f"{test}, {mistake}: {own[0]['message'].splitlines()[0] if own else 'NOT CAUGHT'}")
        missed += not own
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
