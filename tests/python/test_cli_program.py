"""The program as a whole: help, usage errors, streams and modules."""

import os
import re
import shutil
import subprocess

import pytest

from command_line import DEMO, TENON, failure, tenon

MODEL = DEMO / "fashion.onnx"


def test_version():
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+\n", tenon("--version").stdout)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_help_has_an_example_and_every_option_is_documented(command):
    assert f"\n  {command} " in tenon("--help").stdout
    text = tenon(command, "--help").stdout
    assert text.startswith(f"Usage: tenon {command} MODEL")
    assert f"Examples:\n  tenon {command} " in text
    page = (DEMO.parents[1] / "docs" / "command-line.md").read_text()
    assert set(re.findall(r"--[a-z]+", text)) <= set(re.findall(r"--[a-z]+", page))


def test_no_arguments():
    done = subprocess.run([TENON], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Usage: tenon")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fly"], "'fly' is not a command"),
        (["run"], "no model is given"),
        (["run", MODEL, "a.npy"], "each input or name needs its own option"),
        (["run", MODEL, "--fast"], "--fast: unknown option"),
        (["run", MODEL, "--top"], "--top: missing argument"),
        (["run", MODEL, "--top=0"], "--top takes a whole number from 1 up, not '0'"),
        (["run", MODEL, "--threads=-1"], "--threads takes a whole number"),
        (["run", MODEL, "--threads=99999999999"], "--threads takes at most"),
        (["run", MODEL, "--batch=2x"], "--batch takes a whole number"),
        (["run", MODEL, "--precision=f16"], "expected f32 or bf16"),
        (["run", MODEL, "--size=3x"], "WIDTHxHEIGHT"),
        (["run", MODEL, "--resize=zoom"], "'stretch', 'crop', 'letterbox', 'keep-aspect'"),
        (["run", MODEL, "--mean=1;2"], "--mean takes up to 4 numbers"),
        (["run", MODEL, "--std=1/0"], "--std takes up to 4 numbers"),
        (["run", MODEL, "-o", ""], "name is empty"),
        (["bench", MODEL, "--seconds=0"], "above 0"),
    ],
)
def test_usage_errors(arguments, message):
    assert message in failure(*arguments, code=2)


def test_files_that_cannot_be_read_or_written(tmp_path):
    assert "missing.onnx" in failure("run", tmp_path / "missing.onnx")
    (tmp_path / "file").touch()
    assert "cannot create the folder" in failure("run", MODEL, "-o", tmp_path / "file")
    assert "cannot write" in failure("run", MODEL, "--profile", tmp_path / "missing" / "p.json")


@pytest.mark.parametrize("arguments", [["--version"], ["run", MODEL], ["bench", MODEL, "--runs=1"]])
def test_a_failed_write_of_results_is_an_error(arguments):
    with open("/dev/full", "w") as full:
        error = tenon(*arguments, stdout=full, code=1).stderr
    assert "cannot write the results: No space left on device" in error


def test_modules_are_found_beside_the_library_and_only_when_needed(tmp_path, build_dir):
    for path in [TENON, *build_dir.glob("libtenon.so*")]:
        shutil.copy(path, tmp_path)

    def run_copy(*options):
        return subprocess.run(
            [tmp_path / "tenon", "run", MODEL, *options],
            env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)},
            capture_output=True,
            text=True,
            check=False,
        )

    assert run_copy().returncode == 0
    missing = run_copy("-i", DEMO / "sample.png")
    assert missing.returncode == 1
    assert "reading pictures needs Tenon's image module" in missing.stderr
    assert str(tmp_path / "libtenon-image.so") in missing.stderr
    shutil.copy(build_dir / "libtenon-image.so", tmp_path)
    assert run_copy("-i", DEMO / "sample.png").returncode == 0
