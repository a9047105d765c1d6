"""Exports a Hugging Face transformer to ONNX. Runs under the PyTorch interpreter."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers


@dataclass
class Export:
    network: torch.nn.Module
    call: Callable[..., tuple[torch.Tensor, ...]]
    # Each input's example and the names of its free axes.
    inputs: dict[str, tuple[torch.Tensor, dict[int, str]]]
    outputs: list[str]


class Flat(torch.nn.Module):  # type: ignore[misc]
    """A network with tensors alone in and out."""

    def __init__(self, export: Export) -> None:
        super().__init__()
        self.network, self.call = export.network, export.call

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.call(self.network, *tensors)


def load(kind: Any, repository: str) -> torch.nn.Module:
    return kind.from_pretrained(repository, attn_implementation="eager").eval()


def language_model(repository: str) -> Export:
    network = load(transformers.AutoModelForCausalLM, repository)
    config = network.config
    caches = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def call(model: Any, ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(
            ids, past_key_values=cache, attention_mask=mask, position_ids=positions
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    shape = (2, config.n_head, 5, config.n_embd // config.n_head)
    inputs = {
        "input_ids": (torch.ones(2, 3, dtype=torch.int64), {0: "batch", 1: "seq"}),
        "attention_mask": (torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "total"}),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), {0: "batch", 1: "seq"}),
    }
    inputs |= {f"past.{name}": (torch.zeros(shape), {0: "batch", 2: "past"}) for name in caches}
    return Export(network, call, inputs, ["logits", *(f"present.{name}" for name in caches)])


def text_encoder(repository: str) -> Export:
    def call(model: Any, ids: Any, mask: Any, types: Any) -> tuple[Any, ...]:
        return (model(ids, attention_mask=mask, token_type_ids=types).last_hidden_state,)

    return Export(
        load(transformers.AutoModel, repository),
        call,
        {
            name: (torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "seq"})
            for name in ("input_ids", "attention_mask", "token_type_ids")
        },
        ["last_hidden_state"],
    )


def speech_encoder(repository: str) -> Export:
    return Export(
        load(transformers.WhisperModel, repository).encoder,
        lambda model, audio: (model(audio).last_hidden_state,),
        {"input_features": (torch.zeros(1, 80, 3000), {0: "batch"})},
        ["last_hidden_state"],
    )


def speech_recognizer(repository: str) -> Export:
    def call(model: Any, audio: Any, ids: Any) -> tuple[Any, ...]:
        # Without a mask the decoder looks for packed sequences, which TorchScript cannot export.
        options = {"decoder_attention_mask": torch.ones_like(ids), "use_cache": False}
        return (model(audio, decoder_input_ids=ids, **options).logits,)

    return Export(
        load(transformers.WhisperForConditionalGeneration, repository),
        call,
        {
            "input_features": (torch.zeros(2, 80, 3000), {0: "batch"}),
            "decoder_input_ids": (torch.ones(2, 4, dtype=torch.int64), {0: "batch", 1: "seq"}),
        },
        ["logits"],
    )


def classifier(repository: str) -> Export:
    return Export(
        load(transformers.AutoModelForImageClassification, repository),
        lambda model, pixels: (model(pixels).logits,),
        {"pixel_values": (torch.zeros(2, 3, 224, 224), {0: "batch"})},
        ["logits"],
    )


def detector(repository: str) -> Export:
    def call(model: Any, pixels: Any) -> tuple[Any, ...]:
        found = model(pixels)
        return found.logits, found.pred_boxes

    return Export(
        load(transformers.DetrForObjectDetection, repository),
        call,
        {"pixel_values": (torch.zeros(2, 3, 160, 224), {0: "batch", 2: "height", 3: "width"})},
        ["logits", "boxes"],
    )


TASKS = {
    task.__name__: task
    for task in (
        language_model,
        text_encoder,
        speech_encoder,
        speech_recognizer,
        classifier,
        detector,
    )
}


def write(export: Export, dynamo: bool, destination: Path) -> None:
    axes = {name: free for name, (_, free) in export.inputs.items()}
    options = (
        {"dynamic_shapes": (tuple(axes.values()),), "external_data": False}
        if dynamo
        else {"dynamic_axes": axes, "opset_version": 17}
    )
    torch.onnx.export(
        Flat(export).eval(),
        tuple(example for example, _ in export.inputs.values()),
        destination,
        input_names=list(export.inputs),
        output_names=export.outputs,
        dynamo=dynamo,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("repository")
    parser.add_argument("exporter", choices=["torchscript", "dynamo"])
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    export = TASKS[arguments.task](arguments.repository)
    write(export, arguments.exporter == "dynamo", arguments.destination)


if __name__ == "__main__":
    main()
