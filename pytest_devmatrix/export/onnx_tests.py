"""A case in the layout of ONNX's backend tests, with what docs/reference/formats.md adds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from ..cases.graph import OPSET, Graph, InexpressibleError, Node, Subgraph
from ..cases.instance import Instance, differentiated
from ..devices.host import numpy_dtype
from ..judge import trees
from ..judge.expectation import Expectation
from ..judge.roundoff import is_inexact, widen
from .selection import Vector

FORMAT = 3
_RELATIVE_TRIES = np.linspace(0, 1, 9)
_MOST_SAMPLED = 4096


def files_of(vector: Vector) -> dict[str, bytes]:
    """The content of each file, by its path in the export.

    Raises
    ------
    InexpressibleError
        If ONNX cannot say the case.
    """
    if (build := vector.spec.definition.graph) is None:
        raise InexpressibleError(f"{vector.spec.op} has no ONNX model")
    if "forward" not in vector.phases:
        raise InexpressibleError("a case for the gradient alone has no model")
    forward = vector.instance("forward")
    graph = Graph(
        vector.dtype, {**forward.ieee.problem.arguments, **forward.arguments}, vector.spec.id
    )
    build(graph)

    inputs = {name: _real(pick(graph.arguments)) for name, pick in graph.inputs.items()}
    rounded, bounds = _rounded(forward.ieee)
    outputs = {name: _real(pick(rounded)) for name, pick in graph.outputs.items()}
    limits = {name: _real(pick(bounds)) for name, pick in graph.outputs.items()}
    files: dict[str, Any] = {"model.onnx": _model(vector, graph, inputs, outputs)}
    # ONNX Runtime's runner takes every folder beside a model for a data set, so ours lie in one.
    for index, (name, x) in enumerate(inputs.items()):
        files[f"test_data_set_0/input_{index}.pb"] = _tensor(name, x)
    for index, (name, x) in enumerate(outputs.items()):
        files[f"test_data_set_0/output_{index}.pb"] = _tensor(name, x)
        files[f"test_data_set_0/bounds/output_{index}.pb"] = _tensor(name, limits[name])
    if "backward" in vector.phases and _same_inputs(forward, back := vector.instance("backward")):
        files.update(_gradients(graph, inputs, back))
    contents = {path: proto.SerializeToString() for path, proto in files.items()}
    contents["data.json"] = json.dumps(_tolerances(outputs, limits)).encode()
    # ONNX's runner refuses a case whose name starts otherwise.
    return {f"test_{vector.name}/{path}": content for path, content in contents.items()}


def _same_inputs(forward: Instance, backward: Instance) -> bool:
    """Whether the phases can share a data set. A regime may give each of them other inputs."""
    theirs = dict(trees.arrays(backward.arguments))
    ours = trees.arrays(forward.arguments)
    return all(x.tobytes() == theirs.get(path, x).tobytes() for path, x in ours)


def _tolerances(
    outputs: Mapping[str, np.ndarray], bounds: Mapping[str, np.ndarray]
) -> dict[str, float]:
    """Return the one pair of tolerances that ONNX's runner takes for a whole case.

    It must admit every element's bound. Of the pairs that do, this is about the tightest.
    """
    size = np.concatenate([np.abs(x.astype(np.float64)).ravel() for x in outputs.values()])
    bound = np.concatenate([bounds[name].ravel() for name in outputs])
    judged = np.isfinite(size) & np.isfinite(bound) & (bound > 0)
    size, bound = size[judged], bound[judged]
    if not size.size:
        return {"rtol": 0.0, "atol": 0.0}
    some = slice(None, None, size.size // _MOST_SAMPLED + 1)

    def absolute(rtol: float) -> float:
        return max(float(np.max(bound - rtol * size)), 0.0)

    def looseness(rtol: float) -> float:
        return float(np.mean(np.log(np.maximum(absolute(rtol) + rtol * size[some], bound[some]))))

    relative = bound[bound < size] / size[bound < size]
    rtol = min(
        [0.0, *np.quantile(relative, _RELATIVE_TRIES)] if relative.size else [0.0], key=looseness
    )
    # The runner computes in the output's dtype, which rounds the tolerances and the error.
    formats = [ml_dtypes.finfo(x.dtype) for x in outputs.values() if is_inexact(x)]
    margin = 1 + 4 * max(float(each.eps) for each in formats)
    floor = 2 * max(float(each.smallest_subnormal) for each in formats)
    return {"rtol": float(rtol) * margin, "atol": absolute(rtol) * margin + floor}


def _gradients(
    graph: Graph, inputs: Mapping[str, np.ndarray], backward: Instance
) -> Iterator[tuple[str, Any]]:
    def by_argument(result: trees.Tree) -> dict[str, Any]:
        present = (gradient for gradient in graph.gradients(result) if gradient is not None)
        names = differentiated(backward.positional)
        return {**graph.arguments, **dict(zip(names, present, strict=True))}

    for index, (name, pick) in enumerate(graph.outputs.items()):
        cotangent = _real(pick(graph.cotangent(backward.positional)))
        yield (
            f"test_data_set_0/gradients/cotangent_{index}.pb",
            _tensor(f"grad_in@{name}", cotangent),
        )
    gradients, bounds = map(by_argument, _rounded(backward.ieee))
    for index, (name, take) in enumerate(graph.inputs.items()):
        if name in graph.differentiated and is_inexact(inputs[name]):
            for folder, values in (("gradients", gradients), ("bounds", bounds)):
                tensor = _tensor(f"grad_out@{name}", _real(take(values)))
                yield f"test_data_set_0/{folder}/gradient_{index}.pb", tensor


def _rounded(expectation: Expectation) -> tuple[trees.Tree, trees.Tree]:
    """Return the result in its own dtype, as ONNX wants it, and bounds that allow for that."""
    values, bounds = [], []
    for exact, dtype, bound in zip(
        expectation.expected, expectation.dtypes, expectation.bounds, strict=True
    ):
        with np.errstate(all="ignore"):
            values.append(exact.astype(numpy_dtype(dtype)))
            moved = np.where(np.isfinite(exact), np.abs(widen(values[-1]) - exact), 0.0)
        whole = np.asarray(moved + (np.nan if bound is None else bound))
        bounds.append(whole * (1 + 1j) if exact.dtype.kind == "c" else whole)
    like = expectation.problem.expected
    return trees.refill(like, values), trees.refill(like, bounds)


def _real(values: Any) -> np.ndarray:
    x = np.asarray(values)
    return np.stack([x.real, x.imag], axis=-1) if x.dtype.kind == "c" else x


def _tensor(name: str, x: np.ndarray) -> Any:
    return onnx.numpy_helper.from_array(x, name)


def _model(
    vector: Vector,
    graph: Graph,
    inputs: Mapping[str, np.ndarray],
    outputs: Mapping[str, np.ndarray],
) -> Any:
    helper = onnx.helper

    proto = _graph(vector.name, graph.nodes, inputs, outputs)
    proto.initializer.extend(_tensor(name, x) for name, x in graph.constants.items())
    # The oldest format that has this opset, which the most runtimes can read.
    model = helper.make_model_gen_version(
        proto, producer_name="pytest-devmatrix", opset_imports=[helper.make_opsetid("", OPSET)]
    )
    helper.set_model_props(model, {"devmatrix_format": str(FORMAT)})
    return model


def _graph(
    name: str,
    nodes: Sequence[Node],
    inputs: Mapping[str, np.ndarray],
    outputs: Mapping[str, np.ndarray],
) -> Any:
    helper = onnx.helper

    def declared(tensors: Mapping[str, np.ndarray]) -> list[Any]:
        return [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for key, x in tensors.items()
        ]

    def attributes(node: Node) -> dict[str, Any]:
        return {
            key: _graph(x.name, x.nodes, x.inputs, x.outputs) if isinstance(x, Subgraph) else x
            for key, x in node.attributes.items()
        }

    protos = [helper.make_node(n.op_type, n.inputs, n.outputs, **attributes(n)) for n in nodes]
    return helper.make_graph(protos, name, declared(inputs), declared(outputs))
