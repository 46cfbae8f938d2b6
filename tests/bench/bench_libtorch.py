"""What the libtorch hooks cost a good save, and what a report costs beside the stack trace of PyTorch."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import Env, environment, interleave, ratio, reporter_peak_mb, run, show

PYTHON = Env("torch-2.14").python

SAVER = """
import sys, time, torch, warnings
warnings.simplefilter("ignore")
model = torch.jit.script(torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(100)]))
for _ in sys.stdin:
    start = time.perf_counter()
    torch.jit.save(model, sys.argv[1])
    print(time.perf_counter() - start, flush=True)
"""

FAILER = """
import json, resource, time, torch, warnings
warnings.simplefilter("ignore")
eager = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(100)])
eager[70].rng = torch.Generator()
model = torch.jit.script(eager)
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
before, start = peak(), time.perf_counter()
try:
    torch.jit.save(model, "model.pt")
except RuntimeError as error:
    str(error)
print(json.dumps({"seconds": time.perf_counter() - start, "mb": peak() - before}))
"""


def time_saves(folder, rounds):
    """Two processes take turns, so that both see the same machine."""

    def start(agent):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        return subprocess.Popen(
            [PYTHON, "-c", SAVER, f"{folder}/{agent:d}.pt"], env=environment(agent), **pipes
        )

    def save(process):
        process.stdin.write("\n")
        return float(process.stdout.readline())

    with start(True) as watched, start(False) as stock:
        return interleave(rounds, lambda: save(watched), lambda: save(stock))


def successful_save(folder):
    # Each pair of processes has its own luck with memory layout, so there are several.
    pairs = [time_saves(folder, 100) for _ in range(7)]
    watched, stock = (statistics.median(time for pair in pairs for time in pair[side]) for side in (0, 1))
    value = statistics.median(ratio(*pair) for pair in pairs)
    show(
        "jit.save, 100 layers: agent / none",
        f"{watched * 1e3:.2f} / {stock * 1e3:.2f} ms",
        value,
        at_most=1.02,
    )


def whole_report(folder):
    def fail(**options):
        return json.loads(run(PYTHON, "-c", FAILER, cwd=folder, **options).stdout)

    results = interleave(
        7,
        fail,
        lambda: fail(agent=True),
        lambda: fail(TORCH_SHOW_CPP_STACKTRACES=1, TORCH_SYMBOLIZE_MODE="fast"),
    )
    assert len(list(Path(folder).glob("serialdiag-reports/*.json"))) == 7

    def added(measure):
        stock, ours, theirs = (statistics.median(result[measure] for result in side) for side in results)
        return ours - stock, theirs - stock

    ours, theirs = added("seconds")
    show(
        "time added: report / PyTorch's fast stack trace",
        f"{ours:.3f} / {theirs:.3f} s",
        ours / theirs,
        at_most=0.333,
    )
    ours, theirs = added("mb")
    ours += reporter_peak_mb(PYTHON, "-c", FAILER, cwd=folder)
    show(
        "memory added: host and reporter / the same",
        f"{ours:.1f} / {theirs:.1f} MB",
        ours / theirs,
        at_most=0.333,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        successful_save(scratch)
        whole_report(scratch)
