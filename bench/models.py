"""The catalogue of benchmark models: where each comes from, and seeded inputs for it.

`python -m bench.models` gets or builds them all and prints their paths.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import cache, samples, sources
from bench.cache import UnavailableError
from bench.samples import Array, Feeds

__all__ = ["CATALOGUE", "TIMED_CASE", "Model", "UnavailableError"]

TIMED_CASE = "batch1"


@dataclass(frozen=True)
class Model:
    name: str
    origin: str
    source: sources.Source
    # Called with a generator and a case's sizes.
    make_feeds: Callable[..., Feeds]
    # Case name to sizes, batch first. Holds only the cases that the model's file allows.
    cases: Mapping[str, tuple[int, ...]]
    # The value that enters a final softmax, which would hide errors in the unlikely classes.
    logits: str | None = None
    # Cuts outputs into the pieces to judge, so that large scores cannot hide errors in boxes.
    judged_parts: Callable[[Sequence[Array]], list[Array]] = list

    def path(self) -> Path:
        """Gets or builds the model on first use. May raise UnavailableError."""
        return cache.model_file(self.name, self.source)

    def path_with_logits(self) -> Path:
        """A copy whose last output is the logits; path() itself if no softmax hides them."""
        if self.logits is None:
            return self.path()
        source = sources.with_extra_output(self.path(), self.logits)
        return cache.model_file(f"{self.name}.logits", source)

    def feeds(self, case: str = TIMED_CASE) -> Feeds:
        sizes = self.cases[case]
        return self.make_feeds(np.random.default_rng(sizes), *sizes)


def _imagenet_classifier(name: str, origin: str, source: sources.Source) -> Model:
    return Model(
        name,
        origin,
        source,
        lambda rng, *sizes: {"input": samples.imagenet_pictures(rng, *sizes)},
        # The odd, unequal sides reach the tails of every tile and stride.
        {TIMED_CASE: (1, 224, 224), "batch3": (3, 224, 224), "resized": (1, 161, 203)},
    )


def _split_yolox_heads(outputs: Sequence[Array]) -> list[Array]:
    """Each head holds four box channels, then the scores."""
    return [part for head in outputs for part in (head[:, :4], head[:, 4:])]


_MODELS = (
    _imagenet_classifier(
        "resnet18",
        "timm/resnet18.a1_in1k, trained weights",
        sources.torch_export("export_torch", "timm", "timm/resnet18.a1_in1k"),
    ),
    _imagenet_classifier(
        "resnet50",
        "timm/resnet50.a1_in1k, trained weights",
        sources.torch_export("export_torch", "timm", "timm/resnet50.a1_in1k"),
    ),
    _imagenet_classifier(
        "mobilenet_v2",
        "torchvision's graph, untrained: seeded weights with calibrated batch-norm statistics",
        sources.torch_export("export_torch", "torchvision", "mobilenet_v2"),
    ),
    Model(
        "minilm",
        "Xenova/all-MiniLM-L6-v2, trained weights",
        sources.hugging_face("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        samples.bert_sentences,
        {TIMED_CASE: (1, 128), "batch3": (3, 128), "resized": (1, 37)},
    ),
    Model(
        "ultraface_rfb320",
        "Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB",
        sources.from_test_data("ultraface_rfb320.onnx"),
        lambda rng, *shape: {"input": samples.pictures(rng, *shape) * 2 - 1},
        {TIMED_CASE: (1, 3, 240, 320)},
        logits="459",
    ),
    Model(
        "netspresso_yolox_0.7",
        "Nota-NetsPresso/PyNetsPresso, pruned and perhaps not fine-tuned",
        sources.from_test_data("netspresso_yolox_0.7.onnx"),
        # The file does not state its range. This is the range of YOLOX as published.
        lambda rng, *shape: {"images": samples.pictures(rng, *shape) * 255},
        {TIMED_CASE: (1, 3, 512, 512), "batch3": (3, 3, 512, 512)},
        judged_parts=_split_yolox_heads,
    ),
    Model(
        "magika_v3_3",
        "google/magika",
        sources.from_test_data("magika_v3_3.onnx"),
        # Byte values, and 256 for padding.
        lambda rng, *shape: {"bytes": rng.integers(0, 257, shape, dtype=np.int32)},
        {TIMED_CASE: (1, 2048), "batch3": (3, 2048)},
        logits="jax2tf_get_logits_/pjit_get_logits_/MagikaV2/Dense_1/AddV2:0",
    ),
    Model(
        "mnist_cntk",
        "microsoft/onnxruntime-inference-examples",
        sources.from_test_data("mnist_cntk.onnx"),
        lambda rng, *shape: {"Input3": samples.pictures(rng, *shape)},
        {TIMED_CASE: (1, 1, 28, 28)},
    ),
)

CATALOGUE: Mapping[str, Model] = {model.name: model for model in _MODELS}


def main() -> None:
    for model in CATALOGUE.values():
        try:
            print(f"{model.name}: {model.path()} ({model.origin})")
        except UnavailableError as error:
            print(f"{model.name}: skipped: {error}")


if __name__ == "__main__":
    main()
