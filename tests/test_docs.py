"""The examples in the docs are run; docs/contributing.md says how to write one."""

import argparse
import inspect
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_devmatrix
import reference_ops
from pytest_devmatrix import matrix
from pytest_devmatrix.cli import _COMMANDS
from pytest_devmatrix.plugin import hookspecs
from pytest_devmatrix.plugin.config.options import _FLAGS

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *sorted(ROOT.glob("examples/**/README.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w./-]+\.(?:py|ya?ml|ini|toml))\n")
# A path that follows a word and a slash is in another project's docs, as in a link.
PAGE_NAME = re.compile(r"(?<!\w/)docs/([\w/-]+\.md)(?:#([\w-]+))?")
STAND_INS = {
    DOCS / "guides" / "new-device.md": {
        "PYTHONPATH": str(ROOT / "tests" / "fakes" / "accelerator"),
        "FAKE_ACCELERATOR_LACKS": "erf",
        "FAKE_ACCELERATOR_FAULTS": "silu:past_tile",
    }
}
"""For each page that needs a device which this machine lacks, the variables that provide it."""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # As a user has it: plugins load by themselves. Two of those here only get in the way.
    environment = {**os.environ, "PATH": path, "COLUMNS": "100"}
    environment["PYTEST_ADDOPTS"] = "-p no:randomly -p no:hypothesispytest"
    del environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    return subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_console(block, folder):
    for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        status = re.search(r"# exits (\d+)$", command)
        done = shell(command, folder)
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{done.stdout}"
        output = re.sub(r"[ \t]+", " ", done.stdout)
        for line in shown:
            pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
            assert re.search(pattern, output), f"{command}\nlacks: {line}\n{done.stdout}"


@each_page
def test_the_examples_work(page, tmp_path, monkeypatch):
    for variable, value in STAND_INS.get(page, {}).items():
        monkeypatch.setenv(variable, value)
    script, ran_pytest = [], False
    for language, block in FENCE.findall(page.read_text()):
        if name := FILE_NAME.match(block):
            (tmp_path / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name[1]).write_text(block)
        elif language == "python":
            script.append(block)
        elif language == "console":
            run_console(block, tmp_path)
            ran_pytest |= "$ pytest" in block
        elif language == "yaml" and "devmatrix: 1" in block:
            (tmp_path / "sample.yaml").write_text(block)
            matrix.load([tmp_path / "sample.yaml"], root=tmp_path)
    if script:
        (tmp_path / "page.py").write_text("\n".join(script))
        done = shell("python -W error page.py", tmp_path)
        assert done.returncode == 0, done.stdout
    if not ran_pytest and any(tmp_path.rglob("test_*.py")):
        done = shell("pytest", tmp_path)
        assert done.returncode == 0, done.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_index_lists_every_page():
    index = (DOCS / "index.md").read_text()
    paths = [page.relative_to(DOCS).as_posix() for page in MANUAL]
    assert [path for path in paths if f"]({path})" not in index] == ["index.md"]


def test_the_pages_that_code_and_messages_name_exist():
    folders = ("pytest_devmatrix", "reference_ops", "matrices", "examples", "benchmarks", "scripts")
    files = [ROOT / name for name in ("CHANGELOG.md", "Makefile", "pyproject.toml")]
    for folder, suffix in itertools.product(folders, ("py", "md", "yaml", "yml", "toml")):
        files += ROOT.glob(f"{folder}/**/*.{suffix}")
    named = [(file, *found) for file in files for found in PAGE_NAME.findall(file.read_text())]
    missing = [
        f"{file.relative_to(ROOT)} names docs/{page} {anchor}"
        for file, page, anchor in named
        if not (DOCS / page).exists() or (anchor and anchor not in anchors(DOCS / page))
    ]
    assert named
    assert not missing, "\n".join(missing)


def test_the_api_page_has_every_public_name_with_its_signature():
    page = (DOCS / "reference" / "api.md").read_text()
    hooks = {name: hook for name, hook in vars(hookspecs).items() if name.startswith("pytest_")}
    public = {name: getattr(pytest_devmatrix, name) for name in pytest_devmatrix.__all__}
    entries = [f"`{name}`" for name in reference_ops.__all__]
    for name, thing in (public | hooks).items():
        if isinstance(thing, type) and name != "Op":
            entries.append(f"`{name}`")
        else:
            parameters = inspect.signature(thing).parameters.values()
            bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
            entries.append(f"`{name}{bare}`")
    assert [entry for entry in entries if entry not in page] == []


def test_the_contributors_page_has_every_make_target():
    page = (DOCS / "contributing.md").read_text()
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert "test" in targets
    assert [target for target in targets if f"`make {target}`" not in page] == []


def test_the_reference_has_every_flag_and_command():
    reference = (DOCS / "reference" / "commands.md").read_text()
    flags = [flag for flag, (_, about) in _FLAGS.items() if about != argparse.SUPPRESS]
    names = [*flags, *(f"devmatrix {name}" for name in _COMMANDS)]
    assert [name for name in names if f"`{name}" not in reference] == []
