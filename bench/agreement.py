"""How often bf16 names the same top class as fp32, on the test data's photographs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from bench import cache, samples, sources, suite, worker
from bench.engines import TENON, Contender
from bench.samples import Array, Feeds
from bench.scores import Figure
from bench.workload import Workload

TARGET = 0.99
PICTURES_PER_CALL = 4
# The mean and the deviation that each was trained with.
MODELS: Mapping[str, tuple[Array | float, Array | float]] = {
    "resnet50": (samples.IMAGENET_MEAN, samples.IMAGENET_STD),
    "vit_b16": (0.5, 0.5),
}


def _calls(name: str, pictures: Sequence[Path]) -> Iterator[Feeds]:
    mean, deviation = MODELS[name]
    (input_name,) = suite.SUITE[name].typical_feeds()
    for start in range(0, len(pictures), PICTURES_PER_CALL):
        files = pictures[start : start + PICTURES_PER_CALL]
        pixels = np.array([Image.open(file).convert("RGB") for file in files], np.float32)
        yield {input_name: ((pixels.transpose(0, 3, 1, 2) / 255 - mean) / deviation).copy()}


def _top_classes(contender: Contender, workload: Workload) -> Array:
    with worker.started([contender]) as (engine,):
        engine.ask("load", contender)
        engine.ask("open", workload)
        return np.concatenate([logits.argmax(1) for logits, *_ in engine.ask("outputs")])


def _fingerprint(files: Sequence[Path]) -> str:
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def measure(name: str, threads: int) -> Figure:
    """fp32's classes are ONNX Runtime's, and are cached. May raise UnavailableError."""
    pictures = sorted(sources.in_test_data("images/evaluation").glob("*.jpg"))
    if not pictures:
        raise cache.UnavailableError("the test data's images/evaluation holds no .jpg file")
    workload = Workload(suite.SUITE[name].model.path(), list(_calls(name, pictures)))
    tenon = Contender(TENON, threads, "bf16")
    title = f"Top class in bf16 agrees with fp32, {name}"
    try:
        found = _top_classes(tenon, workload)
    except worker.WorkerError as error:
        return Figure(title, None, TARGET, basis=str(error), wrong_models=[name], percent=True)
    saved = cache.file(
        f"top-classes/{name}-{_fingerprint([workload.model, *pictures])}.npy",
        lambda path: np.save(path, _top_classes(tenon.oracle(), workload)),
    )
    share = float(np.mean(found == np.load(saved)))
    return Figure(title, share, TARGET, basis=f"{len(pictures)} photographs", percent=True)
