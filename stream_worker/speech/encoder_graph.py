"""Writes a Whisper encoder as ONNX graphs: the convolution stem, then one for each layer."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

FUSED = "com.microsoft"  # the domain of ONNX Runtime's fused operators
LEVELS = 63  # 7 bits: without VNNI, a processor's 8-bit products would overflow
GELU_DIP = 0.17  # how far below zero its output can lie


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [f"v{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def norm(self, states: str, layer: Any) -> str:
        return self.op("LayerNormalization", states, _array(layer.weight), _array(layer.bias))

    def linear(self, states: str, layer: Any) -> str:
        bias = "" if layer.bias is None else _array(layer.bias)
        return self.op("DynamicQuantizeMatMul", states, *_quantized(layer), "", bias, domain=FUSED)

    def levelled_linear(self, states: str, layer: Any) -> str:
        """For states of very unequal size. The operator has one scale for them all, so level them first."""
        peaks = self.op("Max", self.op("ReduceMax", states, np.array([-1])), np.array(GELU_DIP, np.float32))
        product = self.op("DynamicQuantizeMatMul", self.op("Div", states, peaks), *_quantized(layer), domain=FUSED)
        return self.op("Add", self.op("Mul", product, peaks), _array(layer.bias))

    def save(self, output: str, file: Path) -> None:
        ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3)] for name in ("input", output)]
        graph = helper.make_graph(self._nodes, file.stem, ends[0], ends[1], self._constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(FUSED, 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=10), file)

    def _constant(self, value: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
        return str(self._constants[-1].name)


def export_encoder(encoder: Any, folder: Path) -> None:
    """`encoder` is Transformers' WhisperEncoder."""
    folder.mkdir()
    graph, states = _Graph(), "input"
    for conv in (encoder.conv1, encoder.conv2):
        states = graph.op("Conv", states, _array(conv.weight), _array(conv.bias), pads=[1, 1], strides=conv.stride)
        states = graph.op("Gelu", states, domain=FUSED)
    states = graph.op("Add", graph.op("Transpose", states, perm=[0, 2, 1]), _array(encoder.embed_positions.weight))
    graph.save(states, folder / "00.onnx")

    for depth, layer in enumerate(encoder.layers, 1):
        graph, attention = _Graph(), layer.self_attn
        normed = graph.norm("input", layer.self_attn_layer_norm)
        views = [graph.linear(normed, part) for part in (attention.q_proj, attention.k_proj, attention.v_proj)]
        mixed = graph.op("MultiHeadAttention", *views, num_heads=attention.num_heads, domain=FUSED)
        states = graph.op("Add", "input", graph.linear(mixed, attention.out_proj))
        hidden = graph.op("Gelu", graph.linear(graph.norm(states, layer.final_layer_norm), layer.fc1), domain=FUSED)
        states = graph.op("Add", states, graph.levelled_linear(hidden, layer.fc2))
        if depth == len(encoder.layers):
            states = graph.norm(states, encoder.layer_norm)
        graph.save(states, folder / f"{depth:02}.onnx")


def _quantized(layer: Any) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """A linear layer's weights [input, output], and each output's scale."""
    weight = _array(layer.weight)
    scale = np.maximum(abs(weight).max(axis=1), 1e-12) / LEVELS
    return np.round(weight.T / scale).astype(np.int8), scale


def _array(parameter: Any) -> NDArray[np.float32]:
    return np.asarray(parameter.detach().numpy(), np.float32)
