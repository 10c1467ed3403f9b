"""Small matrices, devices and cells."""

import textwrap

import numpy as np
import pytest

from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.dtypes import DTYPES
from pytest_devmatrix.matrix import MatrixError, loads


def device(name="numpy-cpu", *, dtypes=DTYPES, modes=("eager",), **facts):
    backend, _, platform = name.rpartition("-")
    facts = {"backend": backend, "platform": platform, **facts}
    return DeviceInfo(facts, frozenset(dtypes), frozenset(modes), frozenset(["ieee"]))


CPU = device(version="2.4.6", os="linux", machine="x86_64", python="3.11.7", count=1)
ROCM = device("cupy-rocm", version="14.2.0", rocm="6.1.2", hip="6.1.40093", arch="gfx942", count=8)
CUDA = device("torch-cuda", version="2.13.0+cu130", cuda="13.0", arch="sm_90", compute="9.0")


def cell(id="t.py::test", on=CPU, *, needs=(), markers=(), params=None, marked=True, **axes):
    sources = tuple(axes.pop("sources", ()))
    members = (frozenset(needs), frozenset(markers))
    return Cell(id, on, axes, *members, params or {}, marked, sources=sources)


def text_of(*rules, head=""):
    """Each rule is the inside of its braces; the id and reason are filled in if they are absent."""
    lines = ["devmatrix: 1", *textwrap.dedent(head).strip().splitlines(), "rules:"]
    for number, rule in enumerate(rules):
        id = "" if rule.startswith("id:") else f"id: r{number}, "
        reason = "" if "reason:" in rule else ", reason: why"
        lines.append(f"  - {{{id}{rule}{reason}}}")
    return "\n".join(lines) + "\n"


def matrix_of(*rules, head="", **options):
    return loads(text_of(*rules, head=head), **options)


def holds(when, subject, head="", **options):
    matrix = matrix_of(f"when: {when}, status: skip", head=head, **options)
    matched = bool(matrix.verdict(subject).rules)
    assert matrix.project_rules[0].matches(matrix.resolve(subject)) == matched
    return matched


def problems(text, **options):
    with pytest.raises(MatrixError) as raised:
        loads(text, **options)
    return str(raised.value).splitlines()


def ids(verdict):
    return [rule.id for rule in verdict.rules]


KEYS = {
    "platform": ["gpu", "cpu", "rocm"],
    "device": ["torch-*", "numpy-cpu"],
    "rocm": [">=6", "<6"],
    "op": ["lu", "conv", "max_pool"],
    "dtype": ["half", "float32", "complex"],
    "ndim": [5, ">=4", 3],
    "needs": ["pool_5d", "complex_blas", "jit", "own"],
    "marker": ["slow", "big"],
    "source": ["a", "a/t.py::f", "a/t.py::T", "*::g", "*::f*", "base.py::B", "base.py::B::g"],
    "test": [
        *("a", "a/t.py", "a/t.py::T", "a/t.py::f", "a/t.py::f[1]", "a/t.py::f[*1]", "a/*::f*"),
        *("*::f", "*::g", "*[1*", "*x*", "*/t.py", "a/t.py::f[x/t.py]", "b[1]", "*1]", "a/t.py::*"),
    ],
}
PARAMS = [1, True, None, 2.5, "x", ">=2", "<2", "float32", [2, 3], [True, 3], {"k": 1}]
VALUES = [1, True, 1.0, None, 2, 2.5, np.nan, "x", np.float32, (2, 3), [1, 3], (True, 3), {"k": 1}]
FUNCTIONS = ["a/t.py::f", "a/t.py::ff", "a/t.py::T::g", "ab/t.py::f", "b[1]/t.py::g", "a/doc.txt"]
BRACKETS = ["", "[1]", "[x-1]", "[x/t.py]", "[y::g[2]]", "[1][2]"]


def random_condition(rng):
    def alternative():
        keys = rng.sample([*KEYS, "test", "params", "params"], rng.randint(1, 2))
        return {
            key: {rng.choice(["p", "ndim", "dtype", "p.0", "p.k", "p.len"]): rng.sample(PARAMS, 2)}
            if key == "params"
            else rng.sample(KEYS[key], rng.randint(1, 2))
            for key in keys
        }

    return [alternative() for _ in range(rng.randint(1, 2))]


def random_cell(rng):
    axes = {
        "op": rng.choice(KEYS["op"]),
        "dtype": rng.choice(["float16", "float32", "complex64"]),
        "ndim": rng.randint(1, 5),
    }
    return cell(
        rng.choice(FUNCTIONS) + rng.choice(BRACKETS),
        rng.choice([CPU, ROCM, CUDA]),
        needs=rng.sample(KEYS["needs"], rng.randint(0, 1)),
        markers=rng.sample(KEYS["marker"], rng.randint(0, 2)),
        params={name: rng.choice(VALUES) for name in rng.sample(["p", "dtype"], rng.randint(0, 2))},
        sources=rng.choice([(), (), ["base.py::B::g", "a/t.py::T::g"], ["t.py::f", "base.py::B"]]),
        **dict(rng.sample(sorted(axes.items()), rng.randint(0, 3))),
    )
