"""Builds an ONNX graph from safetensors weights, holding one tensor in memory at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_PAGE = 65_536
"""Weights start on a page boundary, so that the runtime can map them and need not copy them."""
_RUNTIME_OPERATORS = {"MatMulIntegerToFloat", "FastGelu", "Gelu"}
_LARGEST_WEIGHT = 64
"""An x86 processor without VNNI adds two products in 16 bits, which larger weights overflow."""
_BLOCK = 32
_MIXER = np.array(
    [[(-1) ** (row & column).bit_count() for column in range(_BLOCK)] for row in range(_BLOCK)],
    np.float32,
) / np.float32(_BLOCK**0.5)
"""A Hadamard rotation. Applied to both sides of a product it changes nothing, but it spreads the
few very large values of a transformer over their neighbours, so that int8 rounds far less away."""


class MissingWeights(Exception):
    """The checkpoint has no tensor of this name, so it was trained for another job."""


class Checkpoint:
    """The tensors of a model, by name. ``on_read`` is told how many values each one has."""

    def __init__(self, folder: Path, on_read: Callable[[int], object] = int) -> None:
        self._files: dict[str, Path] = {}
        self._on_read = on_read
        self.size = 0
        for path in sorted(folder.glob("*.safetensors")):
            with safe_open(path, "np") as file:
                for name in file.keys():  # noqa: SIM118 - it is not a mapping
                    self._files[name] = path
                    self.size += int(np.prod(file.get_slice(name).get_shape()))

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._files:
            raise MissingWeights(name)
        # The file is opened for each tensor, or all that was read would stay in memory.
        with safe_open(self._files[name], "np") as file:
            tensor: NDArray[np.float32] = file.get_tensor(name).astype(np.float32, copy=False)
        self._on_read(tensor.size)
        return tensor


class Graph:
    """Nodes are added by calling it with an operator's name. Values are known by their names."""

    def __init__(self, path: Path, weights: BinaryIO, *, int8: bool) -> None:
        self._path, self._weights, self._int8 = path, weights, int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._quantised: dict[str, tuple[str, str]] = {}
        self._names = (f"v{number}" for number in count())

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = next(self._names)
        domain = "com.microsoft" if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(
            helper.make_node(operator, inputs, [output], None, None, domain, **attributes)
        )
        return output

    def input(self, name: str, kind: type, *dimensions: str | int) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._inputs.append(helper.make_tensor_value_info(name, element, dimensions))
        return name

    def constant(self, value: Any, kind: type = np.float32) -> str:
        array: NDArray[Any] = np.asarray(value, dtype=kind)
        name = next(self._names)
        if array.nbytes < _PAGE:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, data_type=element, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        offset = self._weights.seek(-self._weights.tell() % _PAGE, 1)
        place = {
            "location": Path(self._weights.name).name,
            "offset": offset,
            "length": array.nbytes,
        }
        for key, setting in place.items():
            tensor.external_data.add(key=key, value=str(setting))
        self._weights.write(np.ascontiguousarray(array).data)
        self._constants.append(tensor)
        return name

    def integers(self, value: int | Sequence[int]) -> str:
        return self.constant(value, np.int64)

    def linear(
        self,
        rows: str,
        weight: NDArray[np.float32],
        bias: NDArray[np.float32] | None = None,
        *,
        exact: bool = False,
    ) -> str:
        """``rows @ weight.T + bias``, in int8 unless the graph or this layer must be ``exact``."""
        if exact or not self._int8:
            product = self("MatMul", rows, self.constant(weight.T))
        else:
            weight = (weight.reshape(-1, _BLOCK) @ _MIXER).reshape(weight.shape)
            steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _LARGEST_WEIGHT
            whole = self.constant(np.rint(weight / steps[:, None]).T, np.int8)
            quantised, step = self._quantise(rows)
            one, zero = self.constant(1), self.constant(128, np.uint8)
            unscaled = self(
                "MatMulIntegerToFloat", quantised, whole, one, self.constant(steps), zero
            )
            product = self("Mul", unscaled, step)
        return product if bias is None else self("Add", product, self.constant(bias))

    def heads(self, rows: str, number: int, order: Sequence[int] = (0, 2, 1, 3)) -> str:
        """Split the last axis into attention heads, and put the axes in ``order``."""
        split = self("Reshape", rows, self.integers([0, 0, number, -1]))
        return self("Transpose", split, perm=order)

    def attend(self, queries: str, keys: str, values: str, bias: str | None = None) -> str:
        """Attention over the outputs of `heads`. The keys have their positions last."""
        scores = self("MatMul", queries, keys)
        weights = self("Softmax", self("Add", scores, bias) if bias else scores, axis=-1)
        mixed = self("Transpose", self("MatMul", weights, values), perm=(0, 2, 1, 3))
        return self("Reshape", mixed, self.integers([0, 0, -1]))

    def save(self, outputs: Mapping[str, str]) -> None:
        self._nodes += [helper.make_node("Identity", [v], [name]) for name, v in outputs.items()]
        described = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs]
        graph = helper.make_graph(self._nodes, "rna", self._inputs, described, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=8)
        self._path.write_bytes(model.SerializeToString())

    def _quantise(self, rows: str) -> tuple[str, str]:
        """Each token has a scale of its own, so its result does not depend on the other tokens'."""
        if rows not in self._quantised:
            blocks = self("Reshape", rows, self.integers([-1, _BLOCK]))
            mixed = self(
                "Reshape", self("MatMul", blocks, self.constant(_MIXER)), self("Shape", rows)
            )
            largest = self("ReduceMax", self("Abs", mixed), axes=[-1])
            step = self("Add", self("Div", largest, self.constant(127)), self.constant(1e-20))
            scaled = self("Div", mixed, step)
            zero = self.constant(128, np.uint8)
            self._quantised[rows] = self("QuantizeLinear", scaled, self.constant(1), zero), step
        return self._quantised[rows]
