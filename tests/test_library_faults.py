"""The examples of docs/library-faults.md still show their faults."""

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

PAGE = (Path(__file__).parent.parent / "docs" / "library-faults.md").read_text(encoding="utf-8")


def examples(text):
    return "".join(re.findall(r"^```pycon\n(.*?)^```$", text, re.M | re.S))


def faults():
    for library in re.split(r"^## ", PAGE, flags=re.M)[1:]:
        top, *sections = re.split(r"^### ", library, flags=re.M)
        for text in sections:
            title = text.partition("\n")[0]
            yield pytest.param(examples(top), text, id=f"{top.split()[0]}: {title}")


def difference(source):
    """What an example prints, if that is not what the page shows. Its errors are raised."""
    test = doctest.DocTestParser().get_doctest(source, {}, "library-faults.md", None, 0)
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
    assert examples(text), "a fault needs an example"
    # A library reads its environment variables once.
    run = difference_in_a_new_process if "os.environ" in imports else difference
    if found := run(imports + examples(text)):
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
