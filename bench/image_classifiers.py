"""The ImageNet classifiers. Each takes `input`, with any batch size."""

from collections.abc import Mapping

from bench import samples, sources
from bench.model import TIMED_CASE, Model, Sizes

ONE_CASE = {TIMED_CASE: (1, 224, 224)}
# The odd, unequal sides reach the tails of every tile and stride.
THREE_CASES = ONE_CASE | {"batch3": (3, 224, 224), "resized": (1, 161, 203)}


def _classifier(
    name: str,
    origin: str,
    source: sources.Source,
    cases: Mapping[str, Sizes] = ONE_CASE,
    logits: str | None = None,
) -> Model:
    return Model(
        name,
        origin,
        source,
        lambda rng, *sizes: {"input": samples.imagenet_pictures(rng, *sizes)},
        cases,
        logits,
    )


def _trained(name: str, repository: str) -> Model:
    source = sources.torch_export("export_torch", "timm", repository)
    return _classifier(name, f"{repository}, trained weights", source, THREE_CASES)


def _seeded(name: str, *export: str, cases: Mapping[str, Sizes] = ONE_CASE) -> Model:
    source = sources.torch_export("export_torch", *export)
    return _classifier(name, "exported from PyTorch with seeded weights", source, cases)


def _light(name: str, graph: str, *edits: str, softmax: bool = True) -> Model:
    origin = f"the onnx package's light {graph}, seeded weights"
    source = sources.light_model(graph, *edits)
    return _classifier(name, origin, source, logits="logits" if softmax else None)


MODELS = (
    _light("alexnet", "bvlc_alexnet"),
    _light("caffenet", "bvlc_alexnet", "pool_before_lrn"),
    _light("rcnn_ilsvrc13", "bvlc_alexnet", "pool_before_lrn", "detection_scores", softmax=False),
    _light("densenet121", "densenet121", softmax=False),
    _light("googlenet", "inception_v1"),
    _light("inception_v2", "inception_v2"),
    _light("shufflenet", "shufflenet"),
    _light("squeezenet", "squeezenet"),
    _light("vgg19", "vgg19"),
    _trained("resnet18", "timm/resnet18.a1_in1k"),
    _trained("resnet50", "timm/resnet50.a1_in1k"),
    _seeded("mobilenet_v2", "torchvision", "mobilenet_v2", cases=THREE_CASES),
    _seeded("mobilenet_v3", "torchvision", "mobilenet_v3_large"),
    _seeded("efficientnet_b0", "torchvision", "efficientnet_b0"),
    _seeded("convnext_tiny", "torchvision", "convnext_tiny"),
    _seeded("vgg16", "--fixed-size", "torchvision", "vgg16"),
    _seeded("swin_tiny", "--fixed-size", "timm-seeded", "swin_tiny_patch4_window7_224"),
)
