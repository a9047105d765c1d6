"""The places that models come from. A source writes its model to the path that it is given."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench import cache, torch_environment

Source = Callable[[Path], None]


def torch_export(script: str, *arguments: str) -> Source:
    """What one of the export scripts here makes of its arguments."""
    name = " ".join(arguments)

    def write(destination: Path) -> None:
        python = torch_environment.interpreter()
        print(f"exporting {name} with PyTorch", file=sys.stderr)
        result = subprocess.run(
            [python, "-m", f"bench.{script}", *arguments, destination],
            cwd=cache.PROJECT_ROOT,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise RuntimeError(f"{python} could not export {name}:\n{result.stderr}")

    return write


def hugging_face(repository: str, file: str) -> Source:
    def write(destination: Path) -> None:
        # Imported late so that a warm cache needs no hub client.
        from huggingface_hub import hf_hub_download

        print(f"downloading {file} of {repository}", file=sys.stderr)
        shutil.copyfile(hf_hub_download(repository, file), destination)

    return write


def in_test_data(name: str) -> Path:
    path = Path(os.environ.get("TENON_TEST_DATA") or cache.PROJECT_ROOT.parent / "shared") / name
    if not path.exists():
        raise cache.UnavailableError(
            f"{path} is absent; set TENON_TEST_DATA to the folder that holds {name}"
        )
    return path


def from_text(text: str) -> Source:
    """A model in ONNX's text syntax."""

    def write(destination: Path) -> None:
        import onnx

        onnx.save(onnx.parser.parse_model(text), destination)

    return write


def from_test_data(file: str) -> Source:
    """A model that belongs to others and so is kept outside the project."""

    def write(destination: Path) -> None:
        shutil.copyfile(in_test_data(f"models/onnx/{file}"), destination)

    return write


def light_model(name: str, *edits: str) -> Source:
    """One of the onnx package's weightless graphs, after the named edits, with seeded weights."""

    def write(destination: Path) -> None:
        from bench import light_models

        print(f"filling {destination.stem} with weights", file=sys.stderr)
        light_models.write(name, edits, destination)

    return write


def moved_to_opset_7(source: Source) -> Source:
    """For a file from before opsets, which ONNX Runtime refuses."""

    def write(destination: Path) -> None:
        from bench import early_models

        source(destination)
        early_models.move_to_opset_7(destination)

    return write


def with_extra_output(original: Path, value: str) -> Source:
    """A copy of a model that also returns one of its inner values, of its last output's type."""

    def write(destination: Path) -> None:
        import onnx

        model = onnx.load(original)
        element_type = model.graph.output[-1].type.tensor_type.elem_type
        output = onnx.helper.make_tensor_value_info(value, element_type, None)
        model.graph.output.append(output)
        onnx.save(model, destination)

    return write
