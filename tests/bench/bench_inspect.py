"""`serialdiag inspect` on a 2 GB checkpoint in the page cache, against Python's ways to learn the same."""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import PROGRAM, Env, interleave, ratio, run, show

ROUNDS = 5
PYTHON = Env("torch-2.14").python
WRITE = """
import sys, torch
block = torch.randn(1_250_000)
torch.save({f"layers.{i}.weight": block + i for i in range(400)}, sys.argv[1])
"""
LIST_GLOBALS = "import sys, torch; torch.serialization.get_unsafe_globals_in_checkpoint(sys.argv[1])"
TEST_ZIP = "import sys, zipfile; assert zipfile.ZipFile(sys.argv[1]).testzip() is None"


def compare(what, ours, theirs, at_least):
    ours, theirs = interleave(ROUNDS, lambda: run(*ours).seconds, lambda: run(*theirs).seconds)
    figures = f"{statistics.median(ours) * 1000:.1f} ms, {statistics.median(theirs) * 1000:.0f} ms"
    show(what, figures, ratio(theirs, ours), at_least=at_least)


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.pt")
    run(PYTHON, "-c", WRITE, path)
    inspect, verify = (PROGRAM, "inspect", path), (PROGRAM, "inspect", "--verify", path)
    compare(
        "inspect: faster than get_unsafe_globals_in_checkpoint",
        inspect,
        (PYTHON, "-c", LIST_GLOBALS, path),
        50,
    )
    compare(
        "inspect --verify: faster than zipfile.testzip", verify, (sys.executable, "-c", TEST_ZIP, path), 1
    )
    # A child's peak includes its parent's size at the fork, so this is an upper bound.
    peak = max(run(*inspect).peak_mb, run(*verify).peak_mb)
    show("inspect: peak memory, of 32 MB", f"at most {peak:.1f} MB", peak / 32, at_most=1)
