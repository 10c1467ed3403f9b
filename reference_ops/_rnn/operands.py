"""Checking and copying the trees of a network: states, outputs, weights and their gradients."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from array_api_compat import is_array_api_obj

from .._arrays import Operands, array_namespace, operands
from .._trees import Tree, leaves, tree_map


def named_leaves(name: str, tree: Tree) -> Iterator[tuple[str, Any]]:
    """Each leaf with a name for error messages. Weights in a dict read as attributes."""
    for path, leaf in leaves(tree, name):
        yield path.replace("['", ".").replace("']", ""), leaf


def describe(tree: Tree) -> str:
    """The structure and shapes of `tree`, for error messages."""
    if isinstance(tree, tuple | list):
        return f"a {type(tree).__name__} of {len(tree)} [{', '.join(map(describe, tree[:4]))}]"
    if is_array_api_obj(tree):
        return f"an array of shape {tuple(tree.shape)}"
    return "None" if tree is None else f"a {type(tree).__name__}"


def widen(**trees: Tree) -> tuple[Operands, list[Tree]]:
    """Check every leaf, and give the trees back in the dtype that the call works in."""
    named = {key: leaf for name, tree in trees.items() for key, leaf in named_leaves(name, tree)}
    ops = operands(real_only=True, **named)
    widened = iter(ops.arrays)
    return ops, [tree_map(lambda _: next(widened), tree) for tree in trees.values()]


def fresh(tree: Tree) -> Tree:
    """A copy that shares no memory with `tree`, and that autodiff sees through."""

    def copy(leaf: Any) -> Any:
        if not is_array_api_obj(leaf):
            return leaf
        xp = array_namespace(leaf)
        return xp.astype(leaf, leaf.dtype, copy=True)

    return tree_map(copy, tree)
