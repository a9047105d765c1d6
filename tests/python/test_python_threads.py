"""A run leaves Python free, and can be stopped."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenon
from python_models import DEMO, endless


def test_run_releases_the_gil():
    model, feed = endless()
    session, options = tenon.InferenceSession(model, threads=1), tenon.RunOptions()
    events = []

    def work():
        events.append("entered")
        try:
            session.run(None, feed, options)
        except tenon.CancelledError:
            events.append("cancelled")

    # With no forced switches, this thread can go on only once the worker gives the GIL up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(3600)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        events.append("main thread ran")
        options.terminate = True
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert events == ["entered", "main thread ran", "cancelled"]


@pytest.mark.parametrize(
    "call", ["session.run(None, feed)", "tenon.run(path, feed)", "tenon.bench(path, feed)"]
)
def test_ctrl_c_stops_a_run(call, tmp_path):
    program = f"""
import os, pathlib, signal, sys, threading, tenon
from python_models import endless
model, feed = endless()
path = pathlib.Path(sys.argv[1])
path.write_bytes(model)
session = tenon.InferenceSession(model)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    print(session.run(None, {{"v0": feed["v0"][:0]}})[0].shape)
"""
    command = [sys.executable, "-c", program, tmp_path / "endless.onnx"]
    assert subprocess.check_output(command, cwd=Path(__file__).parent, timeout=120) == b"(0, 256)\n"


def test_run_goes_on_after_a_signal_handler_returns():
    model, feed = endless()
    session, options = tenon.InferenceSession(model, threads=1), tenon.RunOptions()
    calls = []

    def handler(number, frame):
        calls.append(number)
        options.terminate = len(calls) == 2
        if not options.terminate:
            send_later()

    def send_later():
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()

    previous = signal.signal(signal.SIGUSR1, handler)
    try:
        send_later()
        with pytest.raises(tenon.CancelledError):
            session.run(None, feed, options)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert len(calls) == 2


def test_many_threads_share_a_session():
    session = tenon.InferenceSession(DEMO / "fashion.onnx", threads=2)
    [port] = session.get_inputs()
    pictures = np.random.default_rng(0).random((32, 1, *port.shape[1:]), np.float32)

    def classify(picture):
        return session.run(None, {port.name: picture})[0]

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(classify, pictures))
    np.testing.assert_array_equal(together, [classify(picture) for picture in pictures])
