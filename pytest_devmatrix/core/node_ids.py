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
