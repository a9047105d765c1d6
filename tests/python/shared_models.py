"""Inputs for the models in the test data's models/onnx that test_shared_models.py checks."""

import numpy as np

from bench import models, small_models

CATALOGUED = [
    "byte_bidi_lstm",
    "gtcrn_stream",
    "lgbm_classifier",
    "ppocr_rec_en",
    "silero_vad",
    "sklearn_lr_mnist",
    "squeezenet_fp16",
    "style_candy",
    "xgboost_classifier",
]

# A model's name gives the function that makes its inputs, and sizes to call that with.
FEEDS = {
    name: (models.CATALOGUE[name].make_feeds, list(models.CATALOGUE[name].cases.values()))
    for name in CATALOGUED
}
FEEDS["qlstm_scan"] = (small_models.features("input"), [(3, 3), (1, 3), (9, 3)])


def feeds_of(name):
    make, sizes = FEEDS[name]
    return [make(np.random.default_rng(i), *size) for i, size in enumerate(sizes)]
