"""Exports an ImageNet classifier to ONNX. Runs under the PyTorch interpreter, not the bench's."""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision

from bench import samples


def pretrained_timm(repository: str) -> torch.nn.Module:
    network: torch.nn.Module = timm.create_model(f"hf_hub:{repository}", pretrained=True)
    return network.eval()


def seeded_torchvision(architecture: str) -> torch.nn.Module:
    """Seeded weights, with batch-norm statistics measured so that activations stay in range.

    With the default statistics the signal dies within a few layers, and a wrong kernel would
    still give the right output.
    """
    torch.manual_seed(0)
    network: torch.nn.Module = torchvision.models.get_model(architecture, weights=None)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            # A random network centred on its rectifiers' kink amplifies rounding errors.
            torch.nn.init.normal_(layer.bias, mean=1.0, std=0.5)
        elif isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) and layer.bias is not None:
            torch.nn.init.normal_(layer.bias, std=0.05)
    calibration = samples.imagenet_pictures(np.random.default_rng(1), 16, 224, 224)
    with torch.no_grad():
        network.train()(torch.from_numpy(calibration))
    return network.eval()


def export(network: torch.nn.Module, destination: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        destination,
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}},
        opset_version=17,
        # The dynamo exporter fails unless onnxscript's release is in step with PyTorch's.
        dynamo=False,
    )


LIBRARIES = {"timm": pretrained_timm, "torchvision": seeded_torchvision}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("name", help="a Hugging Face repository, or a torchvision architecture")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    export(LIBRARIES[arguments.library](arguments.name), arguments.destination)


if __name__ == "__main__":
    main()
