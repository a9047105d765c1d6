"""The wheel works on its own, in a fresh environment outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import tenon
from python_models import DEMO

pytestmark = pytest.mark.full

# Nothing may lead back to the checkout or its build.
HIDDEN = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in HIDDEN}
MODEL, LABELS = DEMO / "fashion.onnx", DEMO / "labels.txt"


def call(*command):
    return subprocess.check_output(command, env=ENVIRONMENT, cwd="/", text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, DEMO.parents[1])
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    # The name has characters that the launcher must not take for a pattern.
    folder = tmp_path_factory.mktemp("installed") / "an [odd] {name,}"
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/python", "-m", "pip", "install", wheel)
    return folder


@pytest.fixture(params=["png", "jpg"])
def picture(request, tmp_path):
    path = tmp_path / f"sample.{request.param}"
    Image.open(DEMO / "sample.png").save(path, quality=95)
    return path


@pytest.fixture(scope="module")
def label():
    [result] = tenon.run(MODEL, DEMO / "sample.png", labels=LABELS)
    [output] = result.outputs.values()
    return output.classes[0][0].label


def test_contents(wheel):
    assert wheel.name.startswith(f"tenon_onnx-{tenon.__version__}-cp311-abi3-")
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {"tenon/py.typed", "tenon/_native.pyi", "tenon/libtenon.so"} <= names
    assert "tenon/include/tenon/plugin.h" in names


def test_command_classifies(prefix, picture, label):
    command = prefix / "bin/tenon"
    assert command.read_bytes().startswith(b"\x7fELF")
    assert label in call(command, "run", MODEL, "-i", picture, "--top", "1", "--labels", LABELS)


def test_command_works_through_a_link(prefix, tmp_path):
    (tmp_path / "tenon").symlink_to(prefix / "bin/tenon")
    assert tenon.__version__ in call(tmp_path / "tenon", "--version")


def test_command_works_from_a_target_folder(wheel, tmp_path):
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path, wheel)
    assert tenon.__version__ in call(tmp_path / "bin/tenon", "--version")


def test_python_classifies_with_its_own_libraries(prefix, picture, label):
    program = """
import sys, tenon
[result] = tenon.run(sys.argv[1], sys.argv[2], labels=sys.argv[3])
[output] = result.outputs.values()
print(output.classes[0][0].label)
print(*{line[line.index("/"):] for line in open("/proc/self/maps") if "libtenon" in line}, sep="")
"""
    output = call(prefix / "bin/python", "-c", program, MODEL, picture, LABELS)
    found, *libraries = output.strip().splitlines()
    assert found == label
    assert {Path(path).name for path in libraries} >= {"libtenon.so", "libtenon-image.so"}
    assert all(Path(path).is_relative_to(prefix) for path in libraries)
