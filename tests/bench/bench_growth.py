"""Time and memory must grow no faster than the input, so each kind of work is done at two sizes."""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import median

from measure import PROGRAM, Env, interleave, reporter_peak_mb, run, show

PYTHON = Env("torch-2.14").python
WORK = Path(__file__).with_name("growth_work.py")
SIZES = {
    "torchscript_values": 20_000,
    "pickled_layers": 500,
    "culprits": 1_000,
    "checkpoint_entries": 1_000,
    "state_dict_keys": 500,
    "traced_layers": 50,
}
WRITE = (
    "import sys, torch; torch.save({f'w{i}': torch.ones(256) for i in range(int(sys.argv[1]))}, 'many.pt')"
)


def show_growth(what, size, cost):
    """`cost` gives seconds and megabytes for a size."""
    small, large = cost(size), cost(10 * size)
    for index, figures in enumerate(("{:.3f} / {:.3f} s", "{:.1f} / {:.1f} MB")):
        value = large[index] / small[index]
        show(
            f"{what}: {10 * size:,} / {size:,}", figures.format(large[index], small[index]), value, at_most=10
        )


def failure(folder, kind):
    def cost(size):
        command = PYTHON, WORK, kind, size
        options = {"cwd": folder, "SERIALDIAG_DIR": folder / "reports", "SERIALDIAG_TIMEOUT": 600}
        seconds = median(float(run(*command, agent=True, **options).stdout) for _ in range(3))
        causes = {json.loads(path.read_text())["cause"]["id"] for path in folder.glob("reports/*.json")}
        assert len(causes) == 1 and causes != {"unknown"}, causes
        peak = reporter_peak_mb(*command, **options)
        shutil.rmtree(folder / "reports")
        return seconds, peak

    return cost


def inspection(folder):
    def cost(size):
        run(PYTHON, "-c", WRITE, size, cwd=folder)
        (runs,) = interleave(5, lambda: run(PROGRAM, "inspect", "--verify", folder / "many.pt"))
        return median(usage.cpu_seconds for usage in runs), max(usage.peak_mb for usage in runs)

    return cost


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind, size in SIZES.items():
            show_growth(f"a report, {kind.replace('_', ' ')}", size, failure(Path(scratch), kind))
        show_growth("inspect --verify, tensors", 10_000, inspection(Path(scratch)))
