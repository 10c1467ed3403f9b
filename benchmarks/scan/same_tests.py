"""Whether the same tests run before and after the patch and rules of `devmatrix scan`.

python benchmarks/scan/same_tests.py cupy CHECKOUT --machines cuda12 cuda13 rocm7
python benchmarks/scan/same_tests.py jax CHECKOUT --machines cpu rocm7 --files tests/fft_test.py

It converts a copy of the checkout's tests/ with --all, and has pytest run the changed files of both
copies on each machine of stand_ins.py. It exits 1 if any test ends otherwise than it did.
"""

import argparse
import ast
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

SUPPORTED = {
    "cupy": 'supported: [{platform: cuda, cuda: ">=12"}, {platform: rocm, rocm: ">=7"}]',
    "jax": "supported: {platform: [cpu, cuda, rocm, tpu]}",
}
INI = "[pytest]\nxfail_strict = true\nfilterwarnings = ignore\n"


def convert(copy, library, paths):
    """Apply the patch, and return the files that it changed."""
    (copy / "supported.yaml").write_text(f"devmatrix: 1\n{SUPPORTED[library]}\n")
    scan = ["scan", *paths, "--matrix", "supported.yaml", "--rules", "devmatrix.yaml", "--diff"]
    command = [sys.executable, "-m", "pytest_devmatrix", *scan, "--all"]
    patch = subprocess.run(command, cwd=copy, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["git", "apply"], cwd=copy, check=True, input=patch)
    return [line[6:].decode() for line in patch.splitlines() if line.startswith(b"+++ b/")]


def outcomes(copy, machine, files):
    result = copy / f"{machine}.json"
    environment = {
        **os.environ,
        "SCAN_MACHINE": machine,
        "SCAN_OUTCOMES": str(result),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYTHONHASHSEED": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    flags = ["-p", "devmatrix", "-p", "stand_ins", "-p", "no:cacheprovider", "-qq", "--tb=no"]
    flags += ["-rN", "--assert=plain", "--continue-on-collection-errors", "--noconftest", "-s"]
    command = [sys.executable, "-m", "pytest", *flags, *files]
    run = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if run.returncode not in (0, 1):
        sys.exit(run.stdout[-3000:] + run.stderr[-3000:])
    return json.loads(result.read_text())


def classes(path):
    body = ast.parse(path.read_bytes()).body
    return {(node.name, ast.dump(node)) for node in body if isinstance(node, ast.ClassDef)}


def end(ends, name):
    """A module that skips itself as it is imported has no tests, and so runs none."""
    return ends.get(name, "not run").replace("not collected: skipped", "not run")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=SUPPORTED)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--machines", nargs="+", required=True)
    parser.add_argument("--files", nargs="+", default=["tests"])
    parser.add_argument("--most-cases", default="1000000", help="of each test, chosen by their ids")
    options = parser.parse_args()
    os.environ.update(
        SCAN_LIBRARY=options.library,
        SCAN_CHECKOUT=str(options.checkout.resolve()),
        SCAN_MOST_CASES=options.most_cases,
        SCAN_MACHINE="cpu",
    )
    cut_short = importlib.import_module("stand_ins").cut_short
    differing = 0
    with tempfile.TemporaryDirectory() as scratch:
        _, after = copies = Path(scratch, "before"), Path(scratch, "after")
        for copy in copies:
            shutil.copytree(options.checkout / "tests", copy / "tests")
            (copy / "pytest.ini").write_text(INI)
        files = convert(after, options.library, options.files)
        for file in files:
            changed = {name for name, _ in classes(copies[0] / file) ^ classes(after / file)}
            for copy in copies:
                (copy / file).write_text(cut_short(copy / file, changed))
        for machine in options.machines:
            old, new = (outcomes(copy, machine, files) for copy in copies)
            changed = sorted(name for name in {*old, *new} if end(old, name) != end(new, name))
            print(f"{machine}: {len(files)} files, {len(old)} tests, {len(changed)} differ")
            print(f"  before: {dict(Counter(old.values()))}", flush=True)
            odd = [name for name in old if old[name].startswith("not collected")]
            for name in [*odd, *changed[:: max(1, len(changed) // 30)]]:
                print(f"  {old.get(name)} -> {new.get(name)}: {name[:200]}", flush=True)
            differing += len(changed)
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
