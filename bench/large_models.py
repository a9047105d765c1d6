"""Transformers from both of PyTorch's exporters, and a voice. The suite times two of them."""

from collections.abc import Callable, Mapping

import numpy as np

from bench import samples, sources
from bench.model import Model
from bench.samples import Feeds

Cases = Mapping[str, tuple[int, ...]]


def _gpt2_step(rng: np.random.Generator, batch: int, tokens: int, past: int) -> Feeds:
    mask = np.ones((batch, past + tokens), np.int64)
    mask[1:, : past // 2] = 0
    feeds: Feeds = {
        "input_ids": rng.integers(0, 50257, (batch, tokens)),
        "attention_mask": mask,
        "position_ids": np.tile(np.arange(past, past + tokens), (batch, 1)),
    }
    for layer in range(6):
        for part in ("key", "value"):
            feeds[f"past.{layer}.{part}"] = rng.standard_normal((batch, 12, past, 64), np.float32)
    return feeds


def _whisper_clip(rng: np.random.Generator, batch: int, tokens: int) -> Feeds:
    return {
        "input_features": samples.pictures(rng, batch, 1, 80, 3000)[:, 0] * 2 - 1,
        "decoder_input_ids": rng.integers(0, 50257, (batch, tokens)),
    }


def _pixels(rng: np.random.Generator, *sizes: int) -> Feeds:
    return {"pixel_values": samples.imagenet_pictures(rng, *sizes)}


def _phonemes(rng: np.random.Generator, batch: int, length: int) -> Feeds:
    return {
        "input": rng.integers(3, 60, (batch, length)),
        "input_lengths": np.full(batch, length),
        # Noise, duration and duration noise: without noise the voice is deterministic.
        "scales": np.array([0, 1, 0], np.float32),
    }


def _both_exports(
    name: str, task: str, repository: str, feeds: Callable[..., Feeds], cases: Cases
) -> list[Model]:
    return [
        Model(
            f"{name}_{exporter}",
            f"{repository}, trained weights",
            sources.torch_export("export_transformers", task, repository, exporter),
            feeds,
            cases,
        )
        for exporter in ("torchscript", "dynamo")
    ]


_MODELS = (
    *_both_exports(
        "distilgpt2",
        "language_model",
        "distilbert/distilgpt2",
        _gpt2_step,
        {"prompt": (1, 9, 0), "step": (1, 1, 9), "batch3": (3, 4, 6)},
    ),
    *_both_exports(
        "whisper_tiny",
        "speech_recognizer",
        "openai/whisper-tiny",
        _whisper_clip,
        {"batch1": (1, 1), "longer": (1, 7), "batch2": (2, 3)},
    ),
    *_both_exports(
        "vit",
        "classifier",
        "google/vit-base-patch16-224",
        _pixels,
        {f"batch{batch}": (batch, 224, 224) for batch in (1, 2, 3)},
    ),
    *_both_exports(
        "detr",
        "detector",
        "facebook/detr-resnet-50",
        _pixels,
        {"batch1": (1, 224, 320), "resized": (1, 161, 203), "batch2": (2, 96, 128)},
    ),
    Model(
        "piper_ljspeech",
        "rhasspy/piper-voices, trained weights",
        sources.hugging_face(
            "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        ),
        _phonemes,
        {"batch1": (1, 21), "shorter": (1, 3), "batch2": (2, 8)},
    ),
)

CATALOGUE: Mapping[str, Model] = {model.name: model for model in _MODELS}
