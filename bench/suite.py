"""What is timed: each model at its sizes, in its group.

`python -m bench.suite` gets or builds every model and prints its path.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench import large_models, models, small_models, sources
from bench.model import TIMED_CASE, Model, Sizes
from bench.samples import Feeds
from bench.workload import Workload

CLASSIC, SMALL, TRANSFORMERS = GROUPS = ("classic", "mobile and small", "transformers")

# The variants of a workload. The last is only for ONE_NODE.
USUAL, BATCHED, CHANGING, BARE_CALL = "usual", "batched", "changing sizes", "bare call"

LARGE_BATCH = 8
# More than the 16 bindings that a Tenon session keeps, so that no call finds its own.
CHANGING_SIZE_COUNT = 24
PROMPT_TOKENS, GENERATED_TOKENS = 8, 64


@dataclass(frozen=True)
class Entry:
    name: str
    group: str
    model: Model
    sizes: Sizes
    # Near-identical graphs share a family, which counts once in a mean.
    family: str
    batches: bool
    # The places in `sizes` of lengths that the model leaves free.
    free_sizes: Sequence[int]

    def workload(self) -> Workload:
        return self._workload([self.model.feeds_at(self.sizes)])

    def variant(self, name: str) -> Workload | None:
        """None if the model has no such variant."""
        if name == BATCHED:
            return self._batched_workload() if self.batches else None
        if name == CHANGING:
            return self._changing_workload() if self.free_sizes else None
        return self.workload()

    def _batched_workload(self) -> Workload:
        return self._workload([self.model.feeds_at((LARGE_BATCH, *self.sizes[1:]))])

    def _changing_workload(self) -> Workload:
        """Each free length takes distinct values from half to 1.25 times its usual one."""
        rng = np.random.default_rng(0)
        table = np.tile(self.sizes, (CHANGING_SIZE_COUNT, 1))
        for place in self.free_sizes:
            lengths = np.arange(self.sizes[place] // 2, self.sizes[place] * 5 // 4)
            table[:, place] = rng.choice(lengths, CHANGING_SIZE_COUNT, replace=False)
        return self._workload([self.model.feeds_at(tuple(sizes)) for sizes in table.tolist()])

    def typical_feeds(self) -> Feeds:
        """One call that stands for the workload in a profile."""
        return self.model.feeds_at(self.sizes)

    def _workload(self, calls: Sequence[Feeds]) -> Workload:
        with_logits = self.model.path_with_logits() if self.model.logits else None
        return Workload(self.model.path(), calls, model_with_logits=with_logits)


class Generation(Entry):
    """A prompt, then a token at a time with the cache. `sizes` are those of a middle step."""

    def workload(self) -> Workload:
        # The tokens are seeded, not chosen by the model, so that every engine does the same work.
        prompt = self.model.feeds_at((1, PROMPT_TOKENS, 0))
        caches = [name for name in prompt if name.startswith("past.")]
        calls = [prompt]
        for past in range(PROMPT_TOKENS, PROMPT_TOKENS + GENERATED_TOKENS - 1):
            step = self.model.feeds_at((1, 1, past))
            calls.append({name: step[name] for name in step if name not in caches})
        return replace(self._workload(calls), carried=caches)


_MODELS = {**models.CATALOGUE, **large_models.CATALOGUE}
_SIDES, _TOKENS = (1, 2), (1,)


def _entry(
    group: str,
    name: str,
    model: str | None = None,
    sizes: Sizes | None = None,
    *,
    family: str | None = None,
    batches: bool = True,
    free: Sequence[int] = (),
    kind: type[Entry] = Entry,
) -> Entry:
    found = _MODELS[model or name]
    return kind(name, group, found, sizes or found.cases[TIMED_CASE], family or name, batches, free)


# To save time, a large graph is batched only once, however many entries it has.
_ENTRIES = (
    _entry(CLASSIC, "alexnet"),
    _entry(CLASSIC, "caffenet", family="alexnet", batches=False),
    _entry(CLASSIC, "rcnn_ilsvrc13", family="alexnet", batches=False),
    _entry(CLASSIC, "densenet121"),
    _entry(CLASSIC, "googlenet"),
    _entry(CLASSIC, "inception_v2"),
    _entry(CLASSIC, "resnet18", free=_SIDES),
    _entry(CLASSIC, "resnet50", free=_SIDES),
    _entry(CLASSIC, "shufflenet"),
    _entry(CLASSIC, "squeezenet"),
    _entry(CLASSIC, "vgg16"),
    _entry(CLASSIC, "vgg19", family="vgg16", batches=False),
    _entry(SMALL, "mobilenet_v2", free=_SIDES),
    _entry(SMALL, "mobilenet_v3", free=_SIDES),
    _entry(SMALL, "efficientnet_b0", free=_SIDES),
    _entry(SMALL, "convnext_tiny", free=_SIDES),
    _entry(SMALL, "ultraface_rfb320", batches=False),
    _entry(SMALL, "netspresso_yolox_0.7"),
    _entry(SMALL, "ppocr_rec_en", free=(3,)),
    _entry(SMALL, "magika_v3_3"),
    _entry(SMALL, "silero_vad"),
    _entry(SMALL, "gtcrn_stream", batches=False),
    # Its file allows a batch, but eight pictures of this size take longer than the whole group.
    _entry(SMALL, "style_candy", batches=False),
    _entry(SMALL, "super_resolution", batches=False),
    _entry(SMALL, "squeezenet_fp16", family="squeezenet", batches=False),
    _entry(SMALL, "byte_bidi_lstm", sizes=(1, 128), free=_TOKENS),
    _entry(SMALL, "mnist_cntk", batches=False),
    _entry(SMALL, "lgbm_classifier"),
    _entry(SMALL, "xgboost_classifier"),
    _entry(SMALL, "sklearn_lr_mnist"),
    _entry(TRANSFORMERS, "minilm_16", "minilm", (1, 16)),
    _entry(TRANSFORMERS, "minilm_128", "minilm", (1, 128), free=_TOKENS),
    _entry(TRANSFORMERS, "bert_base_128", "bert_base", (1, 128), free=_TOKENS),
    _entry(TRANSFORMERS, "bert_base_384", "bert_base", (1, 384), batches=False),
    _entry(TRANSFORMERS, "vit_b16", "vit_torchscript"),
    _entry(TRANSFORMERS, "swin_tiny"),
    _entry(TRANSFORMERS, "whisper_tiny_encoder"),
    _entry(
        TRANSFORMERS,
        "distilgpt2",
        "distilgpt2_torchscript",
        (1, 1, 32),
        batches=False,
        kind=Generation,
    ),
)

SUITE: Mapping[str, Entry] = {entry.name: entry for entry in _ENTRIES}

_RELU = Model(
    "one_relu",
    "a single node",
    sources.from_text(
        '<ir_version: 9, opset_import: ["": 19]> g (float[1,4] x) => (float[1,4] y) {y = Relu(x)}'
    ),
    small_models.features("x"),
    {TIMED_CASE: (1, 4)},
)
ONE_NODE = Entry(_RELU.name, "", _RELU, _RELU.cases[TIMED_CASE], _RELU.name, False, ())


def main() -> None:
    for entry in SUITE.values():
        try:
            print(f"{entry.name}: {entry.workload().model} ({entry.model.origin})")
        except models.UnavailableError as error:
            print(f"{entry.name}: skipped: {error}")


if __name__ == "__main__":
    main()
