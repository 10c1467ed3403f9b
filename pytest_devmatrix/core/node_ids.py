"""The parts of a node id such as ``tests/test_a.py::TestA::test_b[1-2]``."""

from __future__ import annotations


def file_of(node_id: str) -> str:
    return node_id.partition("::")[0]


def function_of(node_id: str) -> str:
    """The id without its parameters. A path may hold brackets too, and parameters anything."""
    if "::" in (head := node_id.partition("[")[0]):
        return head
    cut = node_id.find("[", node_id.find("::") + 1)
    return node_id if cut < 0 else node_id[:cut]


def split_id(node_id: str) -> tuple[str, str]:
    """The id of the function, and the brackets after it."""
    function = function_of(node_id)
    return function, node_id[len(function) :]


def enclosing_ids(node_id: str) -> list[str]:
    """Return the ids that a test lies under: its function, classes, file and then each folder."""
    file, *names = function_of(node_id).split("::")
    folders = file.split("/")
    inside = ["::".join([file, *names[:n]]) for n in range(len(names), 0, -1)]
    paths = ["/".join(folders[:n]) for n in range(len(folders), 0, -1)]
    return [*inside, *(path for path in paths if path.strip("./"))]
