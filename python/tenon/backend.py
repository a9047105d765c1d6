"""Tenon as an ONNX backend, for onnx.backend.test and the like. Only this module needs onnx."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tenon._errors import InputError, UnsupportedError
from tenon._inspection import ops
from tenon._session import InferenceSession


class PreparedModel(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session
        self._input_names = [port.name for port in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [p.name for p in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict by name, a list in the model's order, or a single array.

        The result is indexed by position or by name.
        """
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(self._input_names):
                raise InputError(
                    f"{len(values)} inputs were given; the model has {len(self._input_names)}"
                )
            inputs = dict(zip(self._input_names, values, strict=False))
        return self._outputs(*self.session.run(None, inputs))


def _type_of(value: Any) -> onnx.TypeProto:
    if isinstance(value, list):
        item = _type_of(value[0] if value else np.float32(0))
        item.tensor_type.ClearField("shape")
        return helper.make_sequence_type_proto(item)
    array = np.asarray(value)
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


class Backend(base.Backend):
    """Keywords that are meant for other backends or for the test runner are passed over."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device) and ops(model.SerializeToString()).runs

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto,
        device: str = "CPU",
        *,
        node_by_node: bool = False,
        threads: int | None = None,
        **kwargs: Any,
    ) -> PreparedModel:
        if not cls.supports_device(device):
            raise UnsupportedError(f"the device is {device!r}; Tenon runs on 'CPU' only")
        serialized = model.SerializeToString()
        return PreparedModel(
            InferenceSession(serialized, threads=threads, node_by_node=node_by_node)
        )

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes a value for each input that the node names; a list is a sequence.

        The keyword `opset_version` is that of the node's domain, by default the newest.
        """
        feed = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_value_info(name, _type_of(value)) for name, value in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        known = onnx.defs.has(node.op_type, node.domain)
        newest = onnx.defs.get_schema(node.op_type, node.domain).since_version if known else 1
        opset = helper.make_opsetid(node.domain, kwargs.pop("opset_version", newest))
        return cls.run_model(
            helper.make_model(graph, opset_imports=[opset]), feed, device, **kwargs
        )


# The module itself serves as a backend too, as other runtimes' do.
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
