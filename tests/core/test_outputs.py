import io
import json

import numpy as np
import pytest
from support import runs

from pytest_devmatrix.cli import main
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.outputs import OutputKind, write_output

RESULTS = runs.to_text(runs.job(1))
np.savez(ARCHIVE := io.BytesIO(), meta=np.zeros(1))
FILES = [
    (OutputKind.RESULTS, RESULTS.encode()),
    (OutputKind.RESULTS, RESULTS.encode("utf-16")),
    (OutputKind.RESULTS, RESULTS.encode("utf-8-sig")),
    (OutputKind.RESULTS, RESULTS.encode()[:5]),
    (OutputKind.TIMINGS, b'{\n "kind": "timings",\n "format": 1, "jobs": {}}'),
    (OutputKind.TIMINGS, json.dumps({'a.py::t["x"]': 0.5}, indent=4).encode()),
    (OutputKind.TIMINGS, json.dumps([["a.py::t", 0.5]], indent=4).encode()),
    (OutputKind.TIMINGS, b"{}\n"),
    (OutputKind.HTML_REPORT, b"<!doctype html>\n<head><title>Device matrix: 1 passed</title>"),
    (OutputKind.MARKDOWN_REPORT, b"## Device matrix\n\n**1 passed**"),
    (OutputKind.NPZ, ARCHIVE.getvalue()),
    (OutputKind.ONNX, b"\x08\x0a\x12\x00"),
    (None, b"def test_x(): pass\n"),
    (None, b"# My project\n\n## Device matrix\n"),
    (None, b"<!doctype html><title>Home</title>"),
    (None, b'{"include": [{"profile": "h100"}]}'),
    (None, b'{"name": "package", "version": 1}'),
    (None, b'{"$report_type": "SessionStart"}\n'),
    (None, b"\x89PNG\r\n\x1a\n"),
    (None, b"\0" * 100_000 + b"data"),
]


@pytest.mark.parametrize(("its_kind", "content"), FILES, ids=range(len(FILES)))
def test_a_file_is_replaced_only_by_its_own_kind(tmp_path, its_kind, content):
    path = tmp_path / "file"
    for kind in OutputKind:
        path.write_bytes(content)
        if kind is its_kind:
            write_output(path, b"new", kind)
        else:
            with pytest.raises(BadInputError, match="a file of another kind"):
                write_output(path, b"new", kind)
        assert path.read_bytes() == (b"new" if kind is its_kind else content)


@pytest.mark.parametrize("kind", OutputKind)
def test_a_blank_file_is_of_every_kind(tmp_path, kind):
    (tmp_path / "file").write_text("\n")
    write_output(tmp_path / "file", "new", kind)
    assert (tmp_path / "file").read_text() == "new"


@pytest.mark.parametrize(
    "command",
    [
        "merge r.jsonl -o out/file",
        "merge r.jsonl --timings out/file",
        "report r.jsonl -o out/file.md",
        "report r.jsonl -o out/file.html",
        "export out --op lu --dtype float32",
        "export out --op matmul --dtype float32 --format onnx",
    ],
)
def test_a_command_replaces_what_it_wrote_and_nothing_else(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.jsonl").write_text(RESULTS)
    assert main(command.split()) == main(command.split()) == 0
    written = min(path for path in (tmp_path / "out").rglob("*") if path.is_file())
    written.write_text("my notes")
    assert main(command.split()) == 4
    assert written.read_text() == "my notes"
