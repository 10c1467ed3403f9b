"""The census of `devmatrix scan` on a checkout, and its CPU time as a multiple of ast.parse's.

python benchmarks/scan/census.py CHECKOUT [--supported '{platform: cuda, cuda: ">=12"}' ...]

It also compares scan's checks, place by place, with those that recount.py finds by their words.
"""

import argparse
import ast
import gc
import io
import json
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from recount import Recount

from pytest_devmatrix.cli import main as devmatrix
from pytest_devmatrix.scan.source.project import Rootdir

MOST_TIMES_PARSING = 30


def timed_scan(*arguments):
    output = io.TextIOWrapper(io.BytesIO())
    start = time.process_time()
    with redirect_stdout(output), redirect_stderr(io.StringIO()) as errors:
        status = devmatrix(["scan", *map(str, arguments)])
    seconds = time.process_time() - start
    assert status == 0, errors.getvalue()
    output.flush()
    return output.buffer.getvalue(), seconds


def timed_parse(folder):
    """Each tree is dropped at once and no garbage is looked for, which is ast.parse's best case."""
    sources = [path.read_bytes() for path in folder.rglob("*.py")]
    gc.disable()
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        for source in sources:
            with suppress(SyntaxError):
                ast.parse(source)
    gc.enable()
    return len(sources), time.process_time() - start


def compare(checks, places, show):
    """Print the share of the places that scan found, and with `show` each disagreement."""
    reported = {(check["file"], check["line"]) for check in checks}
    missed = [p for p in places if reported.isdisjoint((p.file, line) for line in p.lines)]
    counted = {(place.file, line) for place in places for line in place.lines}
    further = [check for check in checks if (check["file"], check["line"]) not in counted]
    misses = Counter(place.kind for place in missed)
    kinds = sorted(Counter(place.kind for place in places).items())
    found = len(places) - len(missed)
    print(
        f"scan finds {found} of {len(places)} recounted, {found / max(len(places), 1):.2%}:", end=""
    )
    print(*(f" {kind} {total - misses[kind]}/{total}" for kind, total in kinds), sep=",")
    print(f"{len(further)} of scan's are not in the recount")
    for place in missed if show else ():
        print(f"missed {place.kind} {place.file}:{place.lines[0]}: {place.text}")
    for check in further if show else ():
        print(f"further {check['file']}:{check['line']}: {check['condition']}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--folder", default="tests")
    parser.add_argument("--supported", nargs="+", default=[], metavar="CONDITION")
    parser.add_argument("--vocabulary", type=Path)
    parser.add_argument("--files", default="*.py", help="compare only the files of this pattern")
    parser.add_argument("--words", nargs="+", default=[], help="further words for the recount")
    parser.add_argument("--show", action="store_true", help="list each disagreement")
    options = parser.parse_args()
    folder = (options.checkout / options.folder).resolve()
    files, parsing = timed_parse(folder)
    with tempfile.TemporaryDirectory() as scratch:
        matrix, rules = Path(scratch, "supported.yaml"), Path(scratch, "rules.yaml")
        listed = f"supported: [{', '.join(options.supported)}]" if options.supported else ""
        matrix.write_text(f"devmatrix: 1\n{listed}\n")
        given = [folder, "--matrix", matrix]
        given += ["--vocabulary", options.vocabulary] if options.vocabulary else []
        listing, scanning = timed_scan(*given, "--json")
        gc.collect()
        _, converting = timed_scan(*given, "--rules", rules, "--diff")
        written = rules.read_text().count("\n  - id:")
    checks = json.loads(listing)["checks"]
    verdicts = Counter(check["verdict"] for check in checks)
    share = (verdicts["dead"] + verdicts["convertible"]) / max(len(checks), 1)
    print(f"{files} files, {len(checks)} checks: {dict(verdicts)}")
    print(f"{share:.1%} dead or convertible; {sum(c['silent'] for c in checks)} silent")
    print(f"{written} rules; ast.parse took {parsing:.2f} s")
    print(
        f"--json: {scanning / parsing:.1f} times that; --rules --diff: {converting / parsing:.1f}"
    )
    # Scan names each file from pytest's rootdir, which may be the folder of the tests.
    recount = Recount(Rootdir.of([folder]).path, sorted(folder.rglob(options.files)), options.words)
    compared = [check for check in checks if Path(check["file"]).match(options.files)]
    compare(compared, list(recount.places()), options.show)
    return converting > MOST_TIMES_PARSING * parsing


if __name__ == "__main__":
    sys.exit(main())
