"""Slips that would let ``--dm-check-operators`` or a rule on an operator do nothing in silence."""

import pytest
from support.wrong_operators import IMPORTS

from pytest_devmatrix.cli import main

ON_THE_CPU = f"""
    {IMPORTS}
    def test_model():
        X + 1
"""


def test_the_summary_names_a_test_whose_model_was_left_on_the_cpu(suite, capsys):
    suite.tests(ON_THE_CPU)
    suite.npus("alpha")
    line = "  judged only on the CPU, not the accelerator: test_it.py::test_model"
    assert line not in suite.run("--dm-check-operators", "--dm-device=numpy").summary
    assert line in suite.run("--dm-check-operators", "--dm-device=alpha").summary
    capsys.readouterr()
    assert main(["merge", "results.jsonl"]) == 0
    assert line in capsys.readouterr().out


@pytest.mark.parametrize("name", ["aten::silu", "aten.silu.default", "torch.ops.aten.silu"])
def test_an_operator_with_its_namespace_is_warned_of(suite, capsys, name):
    suite.tests(ON_THE_CPU)
    suite.matrix(f"when: {{params: {{operator: [add, '{name}']}}}}, status: broken")
    warning = f"operator {name!r} matches nothing; did you mean 'silu'?"
    assert warning in suite.run().text
    capsys.readouterr()
    assert main(["check"]) == 0
    shown = capsys.readouterr().out
    assert warning in shown
    assert shown.count("warning") == 1
