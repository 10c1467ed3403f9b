"""An ONNX graph as plain data, with the way from a case's arrays to its tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..judge.trees import Tree

OPSET = 22


class InexpressibleError(Exception):
    """ONNX cannot say this case. The text is the reason, the same for all cases that share it."""


@dataclass(frozen=True, slots=True)
class Node:
    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]


@dataclass(slots=True)
class Subgraph:
    """An arm of an ``If``, or the body of a ``Loop``. Each array stands for its shape and dtype."""

    name: str
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    outputs: dict[str, np.ndarray] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    def input(self, like: np.ndarray) -> str:
        name = f"{self.name}_input_{len(self.inputs)}"
        self.inputs[name] = like
        return name


@dataclass(slots=True)
class Graph:
    """A graph being built. A complex array is a real tensor with a last axis of 2, as in DFT."""

    dtype: str
    arguments: Mapping[str, Any]
    """The case's arguments by name, defaults included."""
    case: str = ""
    inputs: dict[str, Callable[[Mapping[str, Any]], Any]] = field(default_factory=dict)
    outputs: dict[str, Callable[[Tree], Any]] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    differentiated: set[str] = field(default_factory=set)
    """The inputs that have a gradient, if they are inexact."""
    cotangent: Callable[[Mapping[str, Any]], Tree] = lambda arguments: arguments["cotangent"]
    """Finds the cotangent among the arguments of the backward phase."""
    gradients: Callable[[Tree], Sequence[Tree]] = lambda result: result
    """Finds each argument's gradient in the result of the backward phase."""
    _count: int = 0

    def input(
        self,
        name: str,
        pick: Callable[[Mapping[str, Any]], Any] | None = None,
        *,
        has_gradient: bool = True,
    ) -> str:
        """Declare an input: the argument of that name, or what `pick` makes of the arguments.

        `pick` may only rearrange elements and add zeros, for it is applied to the gradients too.
        """
        self.inputs[name] = pick or (lambda arguments: arguments[name])
        if has_gradient:
            self.differentiated.add(name)
        return name

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype)
        return name

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a node with one output. An optional input that is left out is ``""``."""
        return self.node_with_outputs(1, op_type, *inputs, **attributes)[0]

    def node_with_outputs(
        self, count: int, op_type: str, *inputs: str, **attributes: Any
    ) -> tuple[str, ...]:
        outputs = tuple(f"{op_type}_{self._count}_{index}" for index in range(count))
        self._count += 1
        self.nodes.append(Node(op_type, inputs, outputs, attributes))
        return outputs

    @contextmanager
    def subgraph(self) -> Iterator[Subgraph]:
        """The nodes that are added inside the block go to the subgraph."""
        inner, outer_nodes = Subgraph(f"subgraph_{self._count}"), self.nodes
        self.nodes = inner.nodes
        self._count += 1
        try:
            yield inner
        finally:
            self.nodes = outer_nodes

    def output(self, value: str, pick: Callable[[Tree], Any] = lambda result: result) -> None:
        """Declare that `value` is the op's result, or the rearrangement `pick` of it."""
        self.outputs[value] = pick


Builder: TypeAlias = Callable[[Graph], None]
