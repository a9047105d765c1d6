"""Seeded ways to break a model. Most of them do, but onnx.checker is the judge of that."""

import copy
import random

from onnx import AttributeProto, TensorProto, helper

BREAKS = []


def way_to_break(function):
    BREAKS.append(function)
    return function


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def broken(original, seed):
    """A changed copy and the name of the change, or None if the change found nothing to work on."""
    source, model = random.Random(seed), copy.deepcopy(original)
    change = source.choice(BREAKS)
    graph = source.choice(list(graphs_in(model.graph)))
    try:
        change(model, graph, source.choice(graph.node), source.choice)
    except IndexError:
        return None
    return model, change.__name__


def index_in(items, pick):
    return pick(range(len(items)))


def declared_tensor(graph, pick):
    ports = [*graph.input, *graph.output, *graph.value_info]
    return pick([port.type.tensor_type for port in ports if port.type.HasField("tensor_type")])


def stored_tensor(graph, pick):
    attributes = [a.t for node in graph.node for a in node.attribute if a.HasField("t")]
    return pick([*graph.initializer, *attributes])


@way_to_break
def read_another_name(model, graph, node, pick):
    names = [name for other in graph.node for name in other.output]
    node.input[index_in(node.input, pick)] = pick(["", "nowhere", pick(names), pick(names)])


@way_to_break
def write_another_name(model, graph, node, pick):
    names = ["", "elsewhere", pick(model.graph.input).name, pick(pick(graph.node).output)]
    node.output[index_in(node.output, pick)] = pick(names)


@way_to_break
def change_arity(model, graph, node, pick):
    names = pick([node.input, node.output])
    if pick([True, False]):
        del names[index_in(names, pick)]
    else:
        names.append(names[0] if names is node.input else "extra")


@way_to_break
def move_node(model, graph, node, pick):
    moved = copy.deepcopy(node)
    graph.node.remove(node)
    graph.node.insert(pick([0, len(graph.node)]), moved)


@way_to_break
def repeat_or_drop(model, graph, node, pick):
    items = pick([graph.node, graph.input, graph.output, graph.initializer, node.attribute])
    index = index_in(items, pick)
    if pick([True, False]):
        items.append(items[index])
    else:
        del items[index]


@way_to_break
def change_operator(model, graph, node, pick):
    node.op_type = pick(["", "Nothing", "relu", "Add", "MatMul", "Not", "Concat", "Upsample"])


@way_to_break
def change_domain(model, graph, node, pick):
    node.domain = pick(["com.example", "ai.onnx.ml"])


@way_to_break
def change_header(model, graph, node, pick):
    pick(
        [
            lambda: model.ClearField("ir_version"),
            lambda: setattr(model, "ir_version", pick([2, 3])),
            lambda: model.ClearField("opset_import"),
            lambda: setattr(model.opset_import[0], "version", pick([1, 6, 9, 12])),
            lambda: graph.ClearField("name"),
            lambda: [model.metadata_props.add(key="twice") for _ in range(2)],
        ]
    )()


@way_to_break
def change_attribute(model, graph, node, pick):
    attribute = pick(node.attribute)
    pick(
        [
            lambda: setattr(attribute, "name", pick(["", "unheard_of"])),
            lambda: setattr(attribute, "type", pick(AttributeProto.AttributeType.values())),
            lambda: attribute.CopyFrom(
                helper.make_attribute(attribute.name, pick([1.5, "a", [1]]))
            ),
            lambda: attribute.floats.append(1),
        ]
    )()


@way_to_break
def change_axis(model, graph, node, pick):
    attribute = pick([a for a in node.attribute if a.name in ("axis", "axes", "perm")])
    if attribute.ints:
        attribute.ints[0] = pick([-9, 9])
    else:
        attribute.i = pick([-9, 9])


@way_to_break
def change_declared_type(model, graph, node, pick):
    types = [TensorProto.UNDEFINED, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.STRING]
    declared_tensor(graph, pick).elem_type = pick(types)


@way_to_break
def change_declared_shape(model, graph, node, pick):
    dims = declared_tensor(graph, pick).shape.dim
    pick(
        [
            lambda: dims.add(dim_value=2),
            lambda: dims.pop(index_in(dims, pick)),
            lambda: setattr(pick(dims), "dim_value", 11),
        ]
    )()


@way_to_break
def drop_declaration(model, graph, node, pick):
    port = pick([*graph.input, *graph.output])
    pick(
        [
            lambda: port.ClearField("name"),
            lambda: port.ClearField("type"),
            lambda: port.type.tensor_type.ClearField("shape"),
        ]
    )()


@way_to_break
def change_weight(model, graph, node, pick):
    tensor = stored_tensor(graph, pick)
    pick(
        [
            lambda: tensor.dims.append(pick([-1, 3])),
            lambda: setattr(tensor, "data_type", pick([0, 8, 11, 99])),
            lambda: setattr(tensor, "raw_data", tensor.raw_data[:-1] or b"1"),
            lambda: tensor.double_data.append(1),
            lambda: setattr(tensor, "data_location", TensorProto.EXTERNAL),
        ]
    )()
