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
        elif hasattr(layer, "layer_scale"):
            # ConvNeXt's default of 1e-6 would hide every block from the output.
            torch.nn.init.uniform_(layer.layer_scale, 0.5, 1.5)
    if any(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules()):
        calibration = samples.imagenet_pictures(np.random.default_rng(1), 16, 224, 224)
        with torch.no_grad():
            network.train()(torch.from_numpy(calibration))
    return network.eval()


def seeded_timm(architecture: str) -> torch.nn.Module:
    """A transformer with weights large enough that its attention is far from uniform."""
    torch.manual_seed(0)
    network: torch.nn.Module = timm.create_model(architecture, pretrained=False)
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.05)
        elif parameter.ndim == 1:
            torch.nn.init.uniform_(parameter, 0.5, 1.5)
        else:
            torch.nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    return network.eval()


def export(network: torch.nn.Module, fixed_size: bool, destination: Path) -> None:
    free_axes = {0: "batch"} if fixed_size else {0: "batch", 2: "height", 3: "width"}
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        destination,
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": free_axes, "logits": {0: "batch"}},
        opset_version=17,
        # The dynamo exporter fails unless onnxscript's release is in step with PyTorch's.
        dynamo=False,
    )


LIBRARIES = {"timm": pretrained_timm, "timm-seeded": seeded_timm, "torchvision": seeded_torchvision}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("name", help="a Hugging Face repository, or an architecture")
    parser.add_argument("--fixed-size", action="store_true", help="leave only the batch free")
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    export(
        LIBRARIES[arguments.library](arguments.name), arguments.fixed_size, arguments.destination
    )


if __name__ == "__main__":
    main()
