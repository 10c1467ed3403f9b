"""The doctests in examples/library-faults still show the faults that the manual lists."""

import doctest
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.devices import rule_files
from pytest_devmatrix.matrix import load

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "reference" / "library-faults.md").read_text(encoding="utf-8")
EXAMPLES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(ROOT.glob("examples/library-faults/*.txt"))
}


def faults():
    for library, examples in EXAMPLES.items():
        imports, *sections = re.split(r"^## ", examples, flags=re.M)
        for text in sections:
            title = text.partition("\n")[0]
            yield pytest.param(imports, text, id=f"{library}: {title}")


def difference(source):
    """Return what an example prints, if that is not what it shows. Its errors are raised."""
    test = doctest.DocTestParser().get_doctest(source, {}, "library-faults", None, 0)
    try:
        with warnings.catch_warnings(action="ignore"):
            doctest.DebugRunner(verbose=False).run(test)
    except doctest.DocTestFailure as failure:
        return f"prints {failure.got.strip()!r}, not {failure.example.want.strip()!r}"
    except doctest.UnexpectedException as failure:
        raise failure.exc_info[1] from None
    return None


def difference_in_a_new_process(source):
    code = f"import runpy; print(runpy.run_path({__file__!r})['difference'](open(0).read()) or '')"
    ran = subprocess.run([sys.executable, "-c", code], input=source, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


@pytest.mark.filterwarnings("default:mended upstream")
@pytest.mark.parametrize(("imports", "text"), list(faults()))
def test_the_fault_shows(imports, text, request):
    for module in re.findall(r"^>>> (?:import|from) (\w+)", imports, re.M):
        with warnings.catch_warnings(action="ignore"):
            pytest.importorskip(module)
    for library, version in re.findall(r"came with (\w+) ([\d.]*\d)", text):
        pytest.importorskip(library.lower(), minversion=version)
    assert ">>> " in text, "a fault needs an example"
    # A library reads its environment variables once.
    run = difference_in_a_new_process if "os.environ" in imports else difference
    if found := run(imports + text):
        message = f"mended upstream, or not on this processor: {request.node.callspec.id} ({found})"
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)


def test_a_mended_fault_is_told_from_a_wrong_example():
    assert difference(">>> 1 + 1\n3\n") == "prints '2', not '3'"
    assert difference(">>> 1 + 1\n2\n") is None
    with pytest.raises(NameError):
        difference(">>> no_such_name\n2\n")


def test_each_rule_that_the_page_names_exists():
    files = [(b.name, path) for b in builtin_backends() for path in rule_files(b)]
    rules = {rule.id for rule in load([], root=Path(), backend_files=files).rules}
    assert set(re.findall(r"`(builtin:[\w-]+)`", PAGE)) - rules == set()


def test_the_page_and_the_examples_name_the_same_rules():
    rule = re.compile(r"`((?:builtin:|dpnp-)[\w-]+)`")
    named = set(rule.findall(PAGE))
    assert named
    assert named == set(rule.findall("".join(EXAMPLES.values())))
