"""What the agent costs a process that serializes nothing."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import LIBRARY, interleave, ratio, run, show

HERE = Path(__file__).parent


def start_up(folder):
    subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", folder / "empty.so"], check=True)
    subprocess.run(["cc", "-O2", HERE / "starts.c", "-o", folder / "starts"], check=True)
    rounds = run(folder / "starts", 3000, LIBRARY, folder / "empty.so").stdout.splitlines()
    ours, empty = zip(*(map(float, line.split()) for line in rounds))
    figures = f"{median(ours) * 1e6:.0f} / {median(empty) * 1e6:.0f} us"
    show("starting /bin/true: agent / empty preload", figures, ratio(ours, empty), at_most=1.10)


def private_memory(name, *command):
    def dirty_kb(agent):
        return int(re.search(r"^Anonymous: *(\d+)", run(*command, agent=agent).stdout, re.M)[1])

    watched, stock = map(median, interleave(15, lambda: dirty_kb(True), lambda: dirty_kb(False)))
    added = watched - stock
    show(f"private memory added to {name} / 256 kB", f"{added:.0f} kB", added / 256, at_most=1)


def throw(folder):
    subprocess.run(["c++", "-O2", HERE / "throws.cpp", "-o", folder / "throws"], check=True)

    def seconds(agent):
        return float(run(folder / "throws", agent=agent).stdout)

    watched, stock = interleave(41, lambda: seconds(True), lambda: seconds(False))
    figures = f"{median(watched) * 1e9:.0f} / {median(stock) * 1e9:.0f} ns"
    show("a C++ throw and catch: agent / none", figures, ratio(watched, stock), at_most=1.25)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        private_memory("cat", "cat", "/proc/self/smaps_rollup")
        private_memory(
            "Python", sys.executable, "-c", "import pickle; print(open('/proc/self/smaps_rollup').read())"
        )
        throw(Path(scratch))
