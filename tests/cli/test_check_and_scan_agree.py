"""`check` calls a rule dead, and `scan` a check, exactly when no device meets the condition."""

import json
import random
import re
from itertools import product
from pathlib import Path

import pytest
from support.matrices import cell, device

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.device import BUILTIN_PLATFORMS
from pytest_devmatrix.matrix import loads

ATOMS = [
    *({"platform": name} for name in ("cuda", "rocm", "gpu", "cpu", ["tpu", "mps"])),
    *({"backend": name} for name in ("numpy", "cupy", ["torch", "jax"])),
    *({"device": name} for name in ("torch-gpu", "*-rocm")),
    *({"arch": name} for name in ("gfx942", "gfx9*", "gfx1*", ["sm_90", "gfx90a"], "sm_*")),
    *({"hip": versions} for versions in ("6.2", ">=6.2.41134", "<6", ">=7")),
    *({"rocm": versions} for versions in ("5", "==6.2.4", ">=6,<7", ">=7")),
    *({"cuda": versions} for versions in (">=12", "<12", "12")),
    *({"facts": {"tpu": versions}} for versions in (">=5", "<5")),
]

# This is every kind of device that the atoms can tell apart, and it owes nothing to the solver.
HIP_AND_ROCM = [
    *(("4.0", "4.0"), ("5.7.31921", "5.7.1"), ("6.1.40093", "6.1.2"), ("6.4.43482", "6.4.0")),
    *product(("6.2.41133", "6.2.41134"), ("6.2.0", "6.2.4")),
    *product((None, "7.1.25421"), (None, "7.1.1")),
]
FACTS = {
    "rocm": [
        {"hip": hip, "rocm": rocm, "arch": arch}
        for hip, rocm in HIP_AND_ROCM
        for arch in (None, "gfx942", "gfx90a", "gfx906", "gfx1100")
    ],
    "cuda": [
        {"cuda": cuda, "arch": arch}
        for cuda, arch in product((None, "11.8", "12.4", "13.0"), (None, "sm_90", "sm_80"))
    ],
    "tpu": [{"tpu": generation} for generation in (None, 4, 5)],
}
NAMES = {**BUILTIN_PLATFORMS, "unheard": ("cpu", "cuda", "rocm", "tpu", "mps", "npu")}
CELLS = [
    cell(on=device(f"{backend}-{platform}", **{k: v for k, v in facts.items() if v is not None}))
    for backend, platforms in NAMES.items()
    for platform in platforms
    for facts in FACTS.get(platform, [{}])
]


def drawn_atoms(rng, most):
    """Return the numbers of some atoms whose keys differ, so that one mapping can hold them."""
    drawn = rng.sample(range(len(ATOMS)), rng.randint(1, most))
    return list({next(iter(ATOMS[number])): number for number in drawn}.values())


def mapping(numbers):
    return {key: value for number in numbers for key, value in ATOMS[number].items()}


def expression(numbers):
    return " and ".join(f"atom{number}" for number in numbers)


def matrix_text(conditions, supported):
    rules = [
        {"id": f"r{number}", "when": mapping(when), "status": "skip", "reason": "why"}
        | ({"unless": list(map(mapping, unless))} if unless else {})
        for number, (when, unless) in enumerate(conditions)
    ]
    return json.dumps({"devmatrix": 1, "supported": supported, "rules": rules})


def dead_in_truth(conditions, supported):
    matrix = loads(matrix_text(conditions, supported))
    cells = [each for each in CELLS if not supported or matrix.supported.holds(each)]
    return {n for n, rule in enumerate(matrix.project_rules) if not any(map(rule.matches, cells))}


def dead_by_check(conditions, supported, capfd):
    Path("rules.yaml").write_text(matrix_text(conditions, supported))
    assert main(["check", "rules.yaml"]) == 1
    return set(map(int, re.findall(r"rule 'r(\d+)' can never match", capfd.readouterr().out)))


def dead_by_scan(conditions, supported, capfd):
    names = {f"atom{number}": atom for number, atom in enumerate(ATOMS)}
    Path("atoms.yaml").write_text(json.dumps({"vocabulary": 1, "conditions": names}))
    Path("devmatrix.yaml").write_text(matrix_text([], supported))
    lines = ["import pytest", f"from machine import {', '.join(names)}"]
    for number, (when, unless) in enumerate(conditions):
        test = " and ".join([expression(when), *(f"not ({expression(each)})" for each in unless)])
        lines += [f"@pytest.mark.skipif({test}, reason='why')", f"def test_{number}(): pass"]
    Path("test_it.py").write_text("\n".join(lines))
    assert main(["scan", "test_it.py", "--vocabulary", "atoms.yaml", "--json"]) == 0
    checks = json.loads(capfd.readouterr().out)["checks"]
    assert len(checks) == len(conditions)
    return {number for number, check in enumerate(checks) if check["verdict"] == "dead"}


@pytest.mark.parametrize(
    ("seed", "supported"),
    [(0, None), (1, [{"platform": "cuda", "cuda": ">=12"}, {"rocm": ">=6"}, {"platform": "cpu"}])],
)
def test_both_commands_rule_out_just_what_no_device_meets(
    seed, supported, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    Path("pytest.ini").write_text("[pytest]\n")
    rng = random.Random(seed)
    conditions = [
        (drawn_atoms(rng, 3), [drawn_atoms(rng, 2) for _ in range(rng.randint(0, 4))])
        for _ in range(150)
    ]
    dead = dead_in_truth(conditions, supported)
    assert 30 < len(dead) < 120
    assert dead_by_check(conditions, supported, capfd) == dead
    assert dead_by_scan(conditions, supported, capfd) == dead
