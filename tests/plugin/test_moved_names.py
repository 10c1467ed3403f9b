"""When another project moves a private name, the run stops with one message that says so."""

from importlib import import_module
from importlib.metadata import version

import pytest

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.private_names import MovedNameError, check_names

MARKED = "@pytest.mark.devmatrix(device='numpy')\ndef test_x(xp): pass"


def message(project):
    ours = version("pytest-devmatrix")
    return f"pytest-devmatrix {ours} does not work with {project} {version(project)}"


def assert_stopped_once(ran, project, name):
    ran.assert_refused(message(project), name)
    assert ran.text.count("does not work with") == 1 and "passed" not in ran.text


@pytest.mark.parametrize(
    ("path", "words", "named"),
    [
        ("_pytest.gone:thing", "", "_pytest.gone.thing"),
        ("pytest:Config._gone", "", "pytest.Config._gone"),
        ("pytest:Config", "_parser _gone", "'_gone' in pytest.Config"),
        ("pytest:importorskip", "modname gone", "'gone' in pytest.importorskip"),
    ],
)
def test_a_module_an_attribute_or_a_variable_may_be_gone(path, words, named):
    with pytest.raises(MovedNameError) as caught:
        check_names({path: words})
    assert message("pytest") in str(caught.value) and named in str(caught.value)


@pytest.mark.parametrize("flags", [[], ["--dm-device", "numpy"]])
def test_a_name_of_pytest(suite, monkeypatch, flags):
    monkeypatch.delattr("_pytest.fixtures.FuncFixtureInfo.prune_dependency_tree")
    suite.tests(MARKED)
    assert_stopped_once(suite.run(*flags), "pytest", "prune_dependency_tree")


def test_a_command_says_the_same(suite, monkeypatch, capsys):
    monkeypatch.delattr("_pytest.config._prepareconfig")
    assert main(["check"]) == 4
    assert message("pytest") in capsys.readouterr().err


def test_without_a_flag_only_a_marked_test_stops_the_run(suite, monkeypatch):
    monkeypatch.setattr("pytest.importorskip", lambda name: None)
    suite.tests("def test_x(): pass")
    suite.pytester.runpytest("-p", "devmatrix").assert_outcomes(passed=1)
    suite.tests(MARKED, "test_a.py")
    suite.tests(MARKED, "test_b.py")
    result = suite.pytester.runpytest("-p", "devmatrix", "-rN")
    result.assert_outcomes(errors=1)
    assert result.ret != 0 and result.stdout.str().count(message("pytest")) == 1


def test_a_name_of_xdist(suite, monkeypatch):
    monkeypatch.delattr("xdist.dsession.DSession._handlefailures")
    suite.tests(MARKED)
    assert_stopped_once(suite.run("-p", "xdist", "-n", "1"), "pytest-xdist", "_handlefailures")


def test_a_name_of_pytest_timeout(suite, monkeypatch):
    monkeypatch.delattr("pytest_timeout.timeout_sigalrm")
    suite.tests(MARKED)
    assert_stopped_once(suite.run("-p", "timeout"), "pytest-timeout", "timeout_sigalrm")


def test_a_name_of_a_parametrizer_matters_only_to_rules(suite, monkeypatch):
    monkeypatch.delattr(import_module("absl.testing.parameterized"), "_ParameterizedTestIter")
    suite.tests("def test_x(): pass")
    assert suite.run().status == 0
    suite.matrix("when: {params: {n: 1}}, status: skip")
    assert_stopped_once(suite.run(), "absl-py", "_ParameterizedTestIter")


def test_a_name_of_a_backends_library(suite, monkeypatch):
    monkeypatch.delattr(pytest.importorskip("torch"), "_neg_view")
    suite.write(
        "conftest.py",
        """
        from pytest_devmatrix.backends.torch import BACKEND
        class Unprobed(BACKEND):
            def probe(self): return [{"platform": "cpu"}]
        def pytest_devmatrix_backends(): return [Unprobed()]
        """,
    )
    suite.tests("@pytest.mark.devmatrix(dtype=['float32', 'float64'])\ndef test_x(xp, dtype): pass")
    assert_stopped_once(suite.run("--dm-device=torch-cpu"), "torch", "torch._neg_view")
