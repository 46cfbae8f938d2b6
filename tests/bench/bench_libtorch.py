"""What the report of a failed jit.save costs, beside the stack trace of PyTorch."""

import json
import tempfile
from pathlib import Path
from statistics import median

from measure import Env, interleave, interval, ratio, reporter_peak_mb, run, show

PYTHON = Env("torch-2.14").python
ROUNDS = 21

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


def whole_report(folder):
    def fail(**options):
        return json.loads(run(PYTHON, "-c", FAILER, cwd=folder, **options).stdout)

    results = interleave(
        ROUNDS,
        fail,
        lambda: fail(agent=True),
        lambda: fail(TORCH_SHOW_CPP_STACKTRACES=1, TORCH_SYMBOLIZE_MODE="fast"),
    )
    assert len(list(Path(folder).glob("serialdiag-reports/*.json"))) == ROUNDS

    def added(measure):
        stock = median(result[measure] for result in results[0])
        return ([result[measure] - stock for result in side] for side in results[1:])

    ours, theirs = added("seconds")
    show(
        f"time added: report / PyTorch's trace ({interval(ours, theirs)})",
        f"{median(ours):.3f} / {median(theirs):.3f} s",
        ratio(ours, theirs),
        at_most=0.333,
    )
    ours, theirs = map(median, added("mb"))
    ours += reporter_peak_mb(PYTHON, "-c", FAILER, cwd=folder)
    show(
        "memory added: host and reporter / the same",
        f"{ours:.1f} / {theirs:.1f} MB",
        ours / theirs,
        at_most=0.333,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        whole_report(scratch)
