"""Inputs for other people's models in the test data's models/onnx, in each model's own range."""

import numpy as np

from bench import samples


def pictures(name, low, high, dtype=np.float32):
    return lambda rng, *shape: {
        name: (samples.pictures(rng, *shape) * (high - low) + low).astype(dtype)
    }


def features(name, scale=1):
    return lambda rng, *shape: {name: rng.random(shape, np.float32) * scale}


def speech(rng, batch, length):
    time = np.arange(length) / 16000
    voice = sum(
        np.sin(2 * np.pi * 140 * k * time + rng.random((batch, 1))) / k for k in range(1, 9)
    )
    return (0.2 * voice + 0.01 * rng.standard_normal((batch, length))).astype(np.float32)


def silero_chunk(rng, batch, rate):
    return {
        "input": speech(rng, batch, 576 if rate == 16000 else 288),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(rate),
    }


def gtcrn_frame(rng):
    spectrum = np.fft.rfft(speech(rng, 1, 512)[0] * np.hanning(512) ** 0.5)
    return {
        "mix": np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)[None, :, None],
        "conv_cache": np.zeros((2, 1, 16, 16, 33), np.float32),
        "tra_cache": np.zeros((2, 3, 1, 1, 16), np.float32),
        "inter_cache": np.zeros((2, 1, 33, 16), np.float32),
    }


# A model's name gives the function that makes its inputs, and sizes to call that with.
FEEDS = {
    "byte_bidi_lstm": (
        lambda rng, *shape: {"input": rng.integers(32, 127, shape, np.uint8)},
        [(1, 20), (3, 7), (2, 1)],
    ),
    "gtcrn_stream": (gtcrn_frame, [()]),
    "lgbm_classifier": (features("input", 9), [(1, 13), (40, 13), (3, 13)]),
    "ppocr_rec_en": (pictures("x", -1, 1), [(1, 3, 32, 128), (3, 3, 32, 100), (1, 3, 32, 37)]),
    "qlstm_scan": (features("input"), [(3, 3), (1, 3), (9, 3)]),
    "silero_vad": (silero_chunk, [(1, 16000), (3, 16000), (2, 8000)]),
    "sklearn_lr_mnist": (features("float_input"), [(1, 784), (5, 784), (2, 784)]),
    "squeezenet_fp16": (pictures("data_0", -120, 130, np.float16), [(1, 3, 224, 224)]),
    "style_candy": (pictures("inputImage", 0, 255), [(1, 3, 720, 720)]),
    "xgboost_classifier": (features("input", 9), [(1, 13), (40, 13), (3, 13)]),
}


def feeds_of(name):
    make, sizes = FEEDS[name]
    return [make(np.random.default_rng(i), *size) for i, size in enumerate(sizes)]
