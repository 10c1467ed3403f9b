"""What the built-in suite must do on TensorFlow and MLX, where a skipped cell would not fail it.

Each library runs behind a plain `Backend`, so these cells need only the documented members.
"""

import json
import re
from pathlib import Path

import pytest

from pytest_devmatrix import Backend
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.core.status import Status
from pytest_devmatrix.devices import by_name, rule_files

DOCS = Path(__file__).parents[2] / "docs"
MEMBERS = [name for name in vars(Backend) if not name.startswith("_")]
OPS = {op.name for family in FAMILIES.values() for op in family}
# As the table on each library's page has it.
WITHOUT_KERNEL = {"tensorflow": set(), "mlx": {"expm", "logm", "bidirectional_rnn"}}
WITHOUT_GRADIENT = {"tensorflow": {"lu", "logm"}, "mlx": {"lu", "solve_triangular"}}
MODES = {"tensorflow": {"graph", "jit", "recompute", "offload"}, "mlx": {"recompute"}}
PROGRAMS = (None, "loop", "dense")
# The quick suite has no cell for the first four. For the rest, that depends on oneDNN.
MAY_HAVE_NO_CELL = {
    "builtin:tensorflow-attention-overflow",
    "builtin:tensorflow-logm-close-eigenvalues",
    "builtin:tensorflow-logm-eigenvalue-chain",
    "builtin:tensorflow-max-pool-minus-infinity",
    "builtin:tensorflow-onednn-empty-conv",
    "builtin:tensorflow-avg-pool-count",
    "builtin:tensorflow-avg-pool-overflow",
}


def behind_a_plain_backend(name):
    library = by_name(builtin_backends())[name]
    members = {member: getattr(library, member) for member in MEMBERS}
    # A probe is forked, and this process may already have the library's threads.
    facts = library.probe()
    members |= {"name": name, "matrices": rule_files(library), "probe": lambda self: facts}
    return type("Plain", (Backend,), members)()


class FirstOfEach:
    """Keeps the first cell of each op, phase and mode, and of each rule that expects a failure."""

    def __init__(self, name):
        self.backend, self.purposes = behind_a_plain_backend(name), {}

    def pytest_devmatrix_backends(self):
        return [self.backend]

    def pytest_collection_modifyitems(self, config, items):
        cells, first = config.pluginmanager.get_plugin("devmatrix-runner").cells, {}
        for item in items:
            if "-reference-" not in item.name and "case" in item.fixturenames:
                cell = cells.cell_of(item)
                for purpose in purposes_of(cell, cells.project.matrix.verdict(cell)):
                    self.purposes.setdefault(purpose, cell.id)
                    first.setdefault(purpose, item)
        items[:] = dict.fromkeys(first.values())


def purposes_of(cell, verdict):
    op, phase = cell.axes["op"], cell.axes["phase"]
    if verdict.status.expects_failure:
        return [rule.id for rule in verdict.rules if rule.status is verdict.status]
    if verdict.status is not Status.SUPPORTED or cell.options.get("program") not in PROGRAMS:
        return []
    is_single = cell.axes["dtype"] in ("float32", "complex64")
    # TensorFlow has no gradient for a real FFT over three axes.
    is_plain = is_single and not (op in ("rfftn", "irfftn") and cell.axes["ndim"] > 2)
    declaring = [rule.id for rule in verdict.rules if rule.arithmetic]
    return [(op, phase, cell.axes.get("mode", "eager")), *declaring] if is_plain else []


def test_the_members_are_documented():
    page = (DOCS / "guides" / "backend.md").read_text(encoding="utf-8")
    assert [member for member in MEMBERS if not re.search(rf"`{member}[(`]", page)] == []


@pytest.mark.parametrize("name", ["tensorflow", "mlx"])
def test_each_kernel_passes_and_each_fault_is_found(name, pytester):
    pytest.importorskip(name)
    chosen = FirstOfEach(name)
    suite = ["-p", "devmatrix", "--pyargs", "pytest_devmatrix.conformance", "--dm-no-shrink"]
    flags = [f"--dm-device={name}-cpu", "--dm-results=out.jsonl"]
    assert pytester.runpytest_inprocess(*suite, *flags, plugins=[chosen]).ret == 0
    header, *lines = map(json.loads, (pytester.path / "out.jsonl").read_text().splitlines())
    cells = {line["id"]: line["outcome"] for line in lines if line["kind"] == "cell"}
    outcomes = {purpose: cells[cell] for purpose, cell in chosen.purposes.items()}

    forward = OPS - WITHOUT_KERNEL[name]
    assert {purpose for purpose, outcome in outcomes.items() if outcome == "passed"} >= {
        *((op, "forward", "eager") for op in forward),
        *((op, "backward", "eager") for op in forward - WITHOUT_GRADIENT[name]),
        *(("program", phase, mode) for phase in ("forward", "backward") for mode in MODES[name]),
        ("program", "second_order", "recompute"),
    }

    statuses = {rule["id"]: rule.get("status") for rule in header["rules"]}
    of_rules = {rule: outcome for rule, outcome in outcomes.items() if isinstance(rule, str)}
    assert {o for rule, o in of_rules.items() if statuses[rule] == "broken"} == {"xfailed"}
    page = (DOCS / "reference" / "library-faults.md").read_text(encoding="utf-8")
    named = set(re.findall(rf"`(builtin:{name}-[\w-]+)`", page))
    judged = {rule for rule, outcome in of_rules.items() if outcome != "skipped"}
    assert named and named - judged <= MAY_HAVE_NO_CELL
