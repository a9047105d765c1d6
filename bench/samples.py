"""Seeded inputs in the ranges that the models were trained on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1)

# Token numbers in BERT's uncased vocabulary.
PAD_TOKEN, START_TOKEN, END_TOKEN = 0, 101, 102
FIRST_WORD_TOKEN, VOCABULARY_SIZE = 1996, 30522


def pictures(rng: np.random.Generator, batch: int, channels: int, height: int, width: int) -> Array:
    """Float32 NCHW pictures on a scale of 0 to 1, made of patches of several sizes.

    Plain noise would average out under pooling and give every sample nearly the same output.
    """
    patch_sizes = (1, 4, 16, 64)
    total = np.zeros((batch, channels, height, width))
    shares = rng.dirichlet(np.ones(len(patch_sizes)), batch)
    for patch, share in zip(patch_sizes, shares.T, strict=True):
        coarse = rng.random((batch, channels, height // patch + 1, width // patch + 1))
        layer = coarse.repeat(patch, axis=2).repeat(patch, axis=3)[:, :, :height, :width]
        total += share.reshape(batch, 1, 1, 1) * layer
    return total.astype(np.float32)


def imagenet_pictures(rng: np.random.Generator, batch: int, height: int, width: int) -> Array:
    normalised: Array = (pictures(rng, batch, 3, height, width) - IMAGENET_MEAN) / IMAGENET_STD
    return normalised


def speech(rng: np.random.Generator, batch: int, length: int) -> Array:
    """A vowel at 16 kHz, with a little noise."""
    time = np.arange(length) / 16000
    voice = sum(
        np.sin(2 * np.pi * 140 * k * time + rng.random((batch, 1))) / k for k in range(1, 9)
    )
    return (0.2 * voice + 0.01 * rng.standard_normal((batch, length))).astype(np.float32)


def whisper_features(rng: np.random.Generator, batch: int) -> Array:
    """A log-mel spectrogram of 30 seconds of syllables, scaled as Whisper's are."""
    frames, hop, window, syllable, bands = 3000, 160, 400, 3200, 80
    length = frames * hop + window
    loudness = (rng.random((batch, length // syllable + 1)) ** 3).repeat(syllable, axis=1)
    sound = speech(rng, batch, length) * loudness[:, :length]
    pieces = np.lib.stride_tricks.sliding_window_view(sound, window, axis=1)[
        :, : frames * hop : hop
    ]
    power = np.abs(np.fft.rfft(pieces * np.hanning(window))) ** 2
    hertz = 700 * (np.geomspace(1, 1 + 8000 / 700, bands) - 1)
    level = np.log10(0.02 * power[:, :, (hertz * window / 16000).astype(int)] + 1e-10)
    scaled = (np.maximum(level, level.max() - 8) + 4) / 4
    return np.ascontiguousarray(scaled.transpose(0, 2, 1), np.float32)


def bert_sentences(rng: np.random.Generator, batch: int, tokens: int) -> Feeds:
    """The first sentence fills its row; the others are padded, so that the mask matters."""
    ids = rng.integers(FIRST_WORD_TOKEN, VOCABULARY_SIZE, (batch, tokens), dtype=np.int64)
    for row in range(batch):
        length = tokens if row == 0 else int(rng.integers(tokens // 2, tokens))
        ids[row, 0] = START_TOKEN
        ids[row, length - 1] = END_TOKEN
        ids[row, length:] = PAD_TOKEN
    return {
        "input_ids": ids,
        "attention_mask": (ids != PAD_TOKEN).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
