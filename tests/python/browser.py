"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path

PATIENCE_SECONDS = 120
OPTIONS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Chromium's sandbox cannot start as root or in most containers. It opens only our own pages.
    "--no-sandbox",
]
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    def __init__(self, profile_folder: Path):
        # The sanitizers' runtime is for Tenon alone.
        environment = {name: text for name, text in os.environ.items() if name != "LD_PRELOAD"}
        # Chromium reads commands from descriptor 3, and answers on 4.
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null'
        self.process = subprocess.Popen(
            ["sh", "-c", script, "sh", *OPTIONS, f"--user-data-dir={profile_folder}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=environment,
        )
        self.unread = b""
        self.events = []
        self.count = 0
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=1400,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        """Chromium ends when its pipe does."""
        self.process.communicate(timeout=PATIENCE_SECONDS)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.count += 1
        request = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        """Also fails if the page has thrown or logged an error since it was opened."""
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        errors = self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
        assert not errors, errors
        return answer["result"].get("value")

    def settle(self):
        self.evaluate(NEXT_FRAME)

    def open(self, page: Path):
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def mouse(self, kind, x, y, **params):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)

    def click(self, x, y, times=1):
        for count in range(1, times + 1):
            for kind in "mousePressed", "mouseReleased":
                self.mouse(kind, x, y, button="left", clickCount=count)
        self.settle()

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key)
        self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def screenshot(self, path: Path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
