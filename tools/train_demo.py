"""Trains the demo's small CNN on Fashion-MNIST and writes it to examples/demo."""

import argparse
import gzip
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

CLASS_NAMES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
DEBIAN_DATA = Path("/usr/share/datasets/fashion-mnist")
DEMO_FOLDER = Path(__file__).resolve().parent.parent / "examples" / "demo"
EPOCHS = 6
BATCH_SIZE = 128
PEAK_LEARNING_RATE = 4e-3


@dataclass(frozen=True)
class Split:
    images: Tensor  # float32 [count, 1, 28, 28], on a scale of 0 to 1
    labels: Tensor


class Normalise(nn.Module):  # type: ignore[misc, unused-ignore]  # PyTorch may be absent.
    """Part of the graph, so that whoever runs the model needs no preprocessing flags."""

    def __init__(self, images: Tensor) -> None:
        super().__init__()
        self.mean = float(images.mean())
        self.std = float(images.std())

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


def read_idx(path: Path) -> Tensor:
    """An IDX file of bytes: three bytes of type, the rank, big-endian sizes, then the data."""
    content = gzip.decompress(path.read_bytes())
    rank = content[3]
    shape = struct.unpack_from(f">{rank}I", content, 4)
    return torch.tensor(np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape))


def read_split(folder: Path, prefix: str) -> Split:
    images = read_idx(folder / f"{prefix}-images-idx3-ubyte.gz")
    labels = read_idx(folder / f"{prefix}-labels-idx1-ubyte.gz")
    return Split(images.unsqueeze(1) / 255, labels.long())


def halving_stage(channels_in: int, channels_out: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def build_network(training: Split) -> nn.Sequential:
    return nn.Sequential(
        Normalise(training.images),
        halving_stage(1, 24),
        halving_stage(24, 48),
        halving_stage(48, 64),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(64 * 3 * 3, 96),
        nn.ReLU(),
        nn.Linear(96, len(CLASS_NAMES)),
    )


def train(network: nn.Module, training: Split) -> None:
    count = len(training.labels)
    steps = count // BATCH_SIZE
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_LEARNING_RATE, EPOCHS * steps)
    network.train()
    for epoch in range(EPOCHS):
        total_loss = 0.0
        for batch in torch.randperm(count).split(BATCH_SIZE)[:steps]:
            logits = network(training.images[batch])
            loss = nn.functional.cross_entropy(logits, training.labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total_loss += loss.item()
        print(f"epoch {epoch + 1} of {EPOCHS}: loss {total_loss / steps:.4f}", flush=True)


def classified_correctly(network: nn.Module, split: Split) -> Tensor:
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(batch) for batch in split.images.split(BATCH_SIZE)])
    return logits.argmax(dim=1) == split.labels


def write_model(network: nn.Sequential, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(*network, nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, 28, 28),),
        path,
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        # The dynamo exporter stores stack traces, with local paths, in the nodes' metadata.
        dynamo=False,
    )


def write_picture(image: Tensor, path: Path) -> None:
    Image.fromarray((image[0] * 255).round().byte().numpy()).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEBIAN_DATA, help="the four .gz IDX files")
    parser.add_argument("--output", type=Path, default=DEMO_FOLDER, help="the folder to write")
    arguments = parser.parse_args()
    try:
        training, test = read_split(arguments.data, "train"), read_split(arguments.data, "t10k")
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing: install dataset-fashion-mnist, or give --data")

    # With more threads the order of the sums, and so the weights, would follow the core count.
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = build_network(training)
    train(network, training)
    correct = classified_correctly(network, test)
    sample = int(correct.nonzero()[0])

    arguments.output.mkdir(parents=True, exist_ok=True)
    write_model(network, arguments.output / "fashion.onnx")
    write_picture(test.images[sample], arguments.output / "sample.png")
    (arguments.output / "labels.txt").write_text("\n".join(CLASS_NAMES) + "\n")
    print(f"test accuracy: {int(correct.sum())} of {len(correct)}")
    print(f"sample.png is test picture {sample}: {CLASS_NAMES[int(test.labels[sample])]}")


if __name__ == "__main__":
    main()
