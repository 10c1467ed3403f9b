"""Whatever happens to the files of a sharded run, merge is OK only if all the work ran once."""

import json
import random
from collections import Counter

import pytest
from support.runs import ids_on, job, to_text

from pytest_devmatrix import cli
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.results.proof import prove, read_evidence

IDS = ids_on(count=9)
WORK = {"seed": {"seed": 1}, "cases": {"cases": "full"}, "matrix": {"matrix": "b"}}


def files_of(total, **header):
    runs = job(total, ids=IDS, **{"matrix": "a", **header})
    return [to_text([run]).splitlines(keepends=True) for run in runs]


def tamper(rng, files, total):
    """Change `files`, each a list of lines, in one way."""
    k = rng.randrange(len(files))
    lines, other = files[k], rng.choice(files)
    at = rng.randrange(len(lines))
    match rng.choice(["drop", "repeat", "reorder", "truncate", "swap"]), rng.choice("fl"):
        case "drop", "f":
            del files[k]
        case "drop", "l":
            del lines[at]
        case "repeat", "f":
            files.append(list(lines))
        case "repeat", "l":
            other.insert(rng.randrange(len(other) + 1), lines[at])
        case "reorder", "f":
            rng.shuffle(files)
        case "reorder", "l":
            lines[1:-1] = rng.sample(lines[1:-1], len(lines[1:-1]))
        case "truncate", "f":
            del lines[at:]
        case "truncate", "l":
            lines[at:] = [lines[at][: rng.randrange(len(lines[at]))]]
        case "swap", "f":
            foreign = files_of(rng.choice([total, total + 1]), **rng.choice(list(WORK.values())))
            files[k] = rng.choice(foreign)
        case "swap", "l":
            there = rng.randrange(len(other))
            lines[at], other[there] = other[there], lines[at]


def each_work_ran_once(files):
    """Worked out from the lines alone, with none of the product's code."""
    attempts = {}
    for line in (line for lines in files for line in "".join(lines).splitlines()):
        try:
            data = json.loads(line)
        except ValueError:
            continue
        if data["kind"] == "run":
            work = (data["seed"], data["cases"], data["matrix"])
            attempt = attempts[work, data["shard"]] = []
        elif attempts:
            attempt.append(data.get("id", "end"))
    ran = {}
    for (work, _), lines in attempts.items():
        if lines[-1:] != ["end"]:
            return False
        ran.setdefault(work, Counter()).update(lines[:-1])
    return bool(ran) and all(counts == Counter(IDS) for counts in ran.values())


def judged(paths):
    proof = prove(read_evidence(paths))
    return Counter(
        (each.kind, len(each.lost), each.unnamed) for each in proof.findings
    ), proof.verdict


@pytest.mark.parametrize("seed", range(4))
def test_merge_is_ok_only_if_each_tests_work_ran_once(seed, tmp_path, capsys):
    rng, statuses = random.Random(seed), Counter()
    for _ in range(100):
        total = rng.randint(2, 4)
        files = files_of(total)
        for _ in range(rng.randint(1, 3)):
            if files and all(files):
                tamper(rng, files, total)
        paths = [tmp_path / f"{n}.jsonl" for n in range(len(files))]
        for path, lines in zip(paths, files, strict=True):
            path.write_text("".join(lines))
        merged = tmp_path / "merged.jsonl"
        status = cli.main(["merge", *map(str, paths), "-o", str(merged)])
        statuses[status] += 1
        assert status != 0 or each_work_ran_once(files), capsys.readouterr().out
        if status != 4:
            assert judged([merged]) == judged(paths)
        capsys.readouterr()
    assert statuses[0] > 5 and statuses[1] > 30


def test_order_and_copies_alone_raise_no_alarm(tmp_path):
    rng = random.Random(0)
    for _ in range(30):
        files = files_of(rng.randint(1, 4))
        files += rng.choices(files, k=rng.randint(0, 2))
        paths = [tmp_path / f"{n}.jsonl" for n in range(len(files))]
        for path, (first, *cells, last) in zip(paths, rng.sample(files, len(files)), strict=True):
            path.write_text("".join([first, *rng.sample(cells, len(cells)), last]))
        assert prove(read_evidence(paths)).findings == []


def test_a_file_cut_at_any_byte_is_a_gap_and_never_bad_input(tmp_path):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    one, two = ("".join(lines) for lines in files_of(2))
    whole.write_text(one)
    for length in range(len(two) - 1):
        cut.write_text(two[:length])
        assert prove(read_evidence([whole, cut])).gaps
    cut.write_text("")
    with pytest.raises(BadInputError, match="is empty"):
        read_evidence([cut])
