"""What many reports, and many culprits, cost after the failure."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import PROGRAM, Env, environment, interleave, ratio, run, show

REPORTS = 10_000
GOAL_SECONDS = 2
TORCH_FAILURE = """
import io, torch
model = torch.nn.Sequential(torch.nn.Identity())
model[0].cache = torch.eye(2).to_mkldnn()
torch.jit.save(torch.jit.script(model), io.BytesIO())
"""
MANY_CULPRITS = """
import pickle, threading
model = {f"encoder.layers.{i}.attention": {"guard": threading.Lock()} for i in range(1000)}
pickle.dumps(model)
"""


def fail(python, source, folder, **variables):
    (folder / "train.py").write_text(source)
    variables = environment(True, SERIALDIAG_DIR=folder / "made", SERIALDIAG_TIMEOUT=60, **variables)
    start = time.perf_counter()
    subprocess.run([python, folder / "train.py"], env=variables, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def grouping(folder):
    fail(Env("torch-2.14").python, TORCH_FAILURE, folder)
    report = json.loads(next(folder.glob("made/*.json")).read_text())
    (folder / "all").mkdir()
    for rank in range(REPORTS):
        report["environment"].update(rank=rank, host=f"node{rank // 8}")
        report["fingerprint"] = f"{rank // 100:016x}"
        size = (folder / f"all/{rank}.json").write_text(json.dumps(report))
    runs = [run(PROGRAM, "show", folder / "all") for _ in range(5)]
    assert f"100 distinct failures in {REPORTS} reports" in runs[0].stdout
    seconds = statistics.median(usage.seconds for usage in runs)
    figures = f"{seconds:.2f} s, {runs[-1].cpu_seconds:.2f} s of CPU"
    show(
        f"group {REPORTS} reports of {size // 1000} kB / {GOAL_SECONDS} s",
        figures,
        seconds / GOAL_SECONDS,
        at_most=1,
    )


def redaction(folder):
    on, off = interleave(
        9,
        *(
            lambda setting=setting: fail(sys.executable, MANY_CULPRITS, folder, SERIALDIAG_REDACT=setting)
            for setting in "10"
        ),
    )
    figures = f"{statistics.median(on):.3f} s / {statistics.median(off):.3f} s"
    show("a failure with 1,000 culprits: redacted / not", figures, ratio(on, off))


for benchmark in grouping, redaction:
    with tempfile.TemporaryDirectory() as name:
        benchmark(Path(name))
