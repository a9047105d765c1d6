"""The catalogue of models by name. large_models.py has a second one, mostly for the tests."""

from collections.abc import Mapping

from bench import accuracy, image_classifiers, samples, small_models, sources
from bench.cache import UnavailableError
from bench.model import TIMED_CASE, Model

__all__ = ["CATALOGUE", "UnavailableError"]

_ENCODERS = (
    Model(
        "minilm",
        "Xenova/all-MiniLM-L6-v2, trained weights",
        sources.hugging_face("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        samples.bert_sentences,
        {TIMED_CASE: (1, 128), "batch3": (3, 128), "resized": (1, 37)},
    ),
    Model(
        "bert_base",
        "google-bert/bert-base-uncased, trained weights",
        sources.torch_export(
            "export_transformers", "text_encoder", "google-bert/bert-base-uncased", "torchscript"
        ),
        samples.bert_sentences,
        {TIMED_CASE: (1, 128)},
    ),
    Model(
        "whisper_tiny_encoder",
        "openai/whisper-tiny, trained weights",
        sources.torch_export(
            "export_transformers", "speech_encoder", "openai/whisper-tiny", "torchscript"
        ),
        lambda rng, batch: {"input_features": samples.whisper_features(rng, batch)},
        {TIMED_CASE: (1,)},
        # With seed 4 at batch 8, ONNX Runtime is 1.1e-4 from its own unoptimized run.
        bound=accuracy.ill_conditioned_bound(1.1e-4),
    ),
)

CATALOGUE: Mapping[str, Model] = {
    model.name: model for model in (*image_classifiers.MODELS, *small_models.MODELS, *_ENCODERS)
}
