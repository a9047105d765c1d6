"""Other people's float models in the test data's models/onnx, with inputs in each one's range."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench import accuracy, samples, sources
from bench.model import TIMED_CASE, Model, Sizes
from bench.samples import Array, Feeds

MakeFeeds = Callable[..., Feeds]


def _pictures(name: str, low: float, high: float, dtype: type = np.float32) -> MakeFeeds:
    return lambda rng, *shape: {
        name: (samples.pictures(rng, *shape) * (high - low) + low).astype(dtype)
    }


def features(name: str, scale: float = 1) -> MakeFeeds:
    return lambda rng, *shape: {name: rng.random(shape, np.float32) * scale}


def _silero_chunk(rng: np.random.Generator, batch: int, rate: int) -> Feeds:
    return {
        "input": samples.speech(rng, batch, 576 if rate == 16000 else 288),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate),
    }


def _gtcrn_frame(rng: np.random.Generator) -> Feeds:
    spectrum = np.fft.rfft(samples.speech(rng, 1, 512)[0] * np.hanning(512) ** 0.5)
    return {
        "mix": np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)[None, :, None],
        "conv_cache": np.zeros((2, 1, 16, 16, 33), np.float32),
        "tra_cache": np.zeros((2, 3, 1, 1, 16), np.float32),
        "inter_cache": np.zeros((2, 1, 33, 16), np.float32),
    }


def _split_yolox_heads(outputs: Sequence[Array]) -> list[Array]:
    """Each head holds four box channels, then the scores."""
    return [part for head in outputs for part in (head[:, :4], head[:, 4:])]


def _model(
    name: str, origin: str, feeds: MakeFeeds, timed: Sizes, *others: Sizes, **judging: Any
) -> Model:
    cases = {TIMED_CASE: timed} | {"x".join(map(str, sizes)): sizes for sizes in others}
    return Model(name, origin, sources.from_test_data(f"{name}.onnx"), feeds, cases, **judging)


def _repaired(model: Model) -> Model:
    return replace(
        model,
        origin=f"{model.origin}, moved to opset 7 because ONNX Runtime refuses the original",
        source=sources.moved_to_opset_7(model.source),
    )


MODELS = (
    _model(
        "ultraface_rfb320",
        "Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB",
        _pictures("input", -1, 1),
        (1, 3, 240, 320),
        logits="459",
    ),
    _model(
        "netspresso_yolox_0.7",
        "Nota-NetsPresso/PyNetsPresso, pruned and perhaps not fine-tuned",
        # The file does not state its range. This is the range of YOLOX as published.
        _pictures("images", 0, 255),
        (1, 3, 512, 512),
        (3, 3, 512, 512),
        judged_parts=_split_yolox_heads,
    ),
    _model(
        "magika_v3_3",
        "google/magika",
        # Byte values, and 256 for padding.
        lambda rng, *shape: {"bytes": rng.integers(0, 257, shape, dtype=np.int32)},
        (1, 2048),
        (3, 2048),
        logits="jax2tf_get_logits_/pjit_get_logits_/MagikaV2/Dense_1/AddV2:0",
    ),
    _model(
        "mnist_cntk",
        "microsoft/onnxruntime-inference-examples",
        _pictures("Input3", 0, 1),
        (1, 1, 28, 28),
    ),
    _model(
        "ppocr_rec_en",
        "Kazuhito00/PaddleOCR-ONNX-Sample",
        _pictures("x", -1, 1),
        (1, 3, 32, 128),
        (3, 3, 32, 100),
        (1, 3, 32, 37),
        logits="p2o.Add.87",
    ),
    _model("silero_vad", "snakers4/silero-vad", _silero_chunk, (1, 16000), (3, 16000), (2, 8000)),
    _model("gtcrn_stream", "Xiaobin-Rong/gtcrn", _gtcrn_frame, ()),
    _model(
        "style_candy",
        "microsoft/Windows-Machine-Learning",
        _pictures("inputImage", 0, 255),
        (1, 3, 720, 720),
    ),
    _model(
        "squeezenet_fp16",
        "microsoft/Windows-Machine-Learning",
        _pictures("data_0", -120, 130, np.float16),
        (1, 3, 224, 224),
        logits="pool10_1",
        bound=accuracy.FLOAT16_BOUND,
    ),
    _repaired(_model("super_resolution", "onnx/tutorials", _pictures("1", 0, 1), (1, 1, 224, 224))),
    _model(
        "byte_bidi_lstm",
        "sonos/tract",
        lambda rng, *shape: {"input": rng.integers(32, 127, shape, np.uint8)},
        (1, 20),
        (3, 7),
        (2, 1),
    ),
    _model(
        "lgbm_classifier",
        "sonos/tract",
        features("input", 9),
        (1, 13),
        (40, 13),
        (3, 13),
        logits="120",
    ),
    _model("xgboost_classifier", "sonos/tract", features("input", 9), (1, 13), (40, 13), (3, 13)),
    _model(
        "sklearn_lr_mnist", "oracle/tribuo", features("float_input"), (1, 784), (5, 784), (2, 784)
    ),
)
