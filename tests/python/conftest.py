"""Points the tests at a build folder (TENON_BUILD) and at others' models (TENON_TEST_DATA)."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD", ROOT / "build")).resolve()
TEST_DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared")).resolve()

# The build's `tenon` and the checkout's `bench`, for this process and for those that tests start.
IMPORT_PATHS = [str(BUILD / "python"), str(ROOT)]
sys.path[:0] = IMPORT_PATHS
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*IMPORT_PATHS, os.getenv("PYTHONPATH")]))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "full: slow or downloads; run by `make test-full` only")
    config.addinivalue_line("markers", "heavy: too much arithmetic to repeat under the sanitizers")


def pytest_report_header():
    return [f"build: {BUILD}", f"test data: {TEST_DATA}"]


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return BUILD


@pytest.fixture(scope="session")
def test_data() -> Path:
    if not TEST_DATA.is_dir():
        pytest.skip(f"no test data in {TEST_DATA}; set TENON_TEST_DATA")
    return TEST_DATA
