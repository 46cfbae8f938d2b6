"""What many reports, and many culprits, cost after the failure."""

import json
import statistics
import subprocess
import tempfile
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


def real_report(folder):
    (folder / "train.py").write_text(TORCH_FAILURE)
    variables = environment(True, SERIALDIAG_DIR=folder / "made", SERIALDIAG_TIMEOUT=60, SERIALDIAG_REDACT=0)
    subprocess.run([Env("torch-2.14").python, folder / "train.py"], env=variables, stderr=subprocess.DEVNULL)
    return json.loads(next(folder.glob("made/*.json")).read_text())


def grouping(folder, report):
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


def redaction(folder, report):
    paths = [f".encoder.layers[{i}].attention.cache['past_keys']" for i in range(1000)]
    culprit = {"type": "_thread.lock", "detail": "lambda from /srv/project/train.py:41"}
    culprits = [{**culprit, "path": f"{path}.guard", "holder": path} for path in paths]
    (folder / "many.json").write_text(json.dumps({**report, "culprits": culprits}))

    def timed(setting):
        return lambda: run(PROGRAM, "show", folder / "many.json", SERIALDIAG_REDACT=setting).cpu_seconds

    on, off = interleave(15, timed(1), timed(0))
    figures = f"{statistics.median(on) * 1000:.0f} ms / {statistics.median(off) * 1000:.0f} ms of CPU"
    show("show 1,000 culprits: redacting them / not", figures, ratio(on, off))


with tempfile.TemporaryDirectory() as name:
    sample = real_report(Path(name))
    redaction(Path(name), sample)
    grouping(Path(name), sample)
