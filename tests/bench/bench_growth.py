"""Time and memory must grow no faster than the input, so each kind of work is done at two sizes."""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import mean, median

from measure import PROGRAM, Env, interleave, interval, ratio, reporter_peak_mb, run, show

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
FIGURES = "{:.3f} / {:.3f} s", "{:.1f} / {:.1f} MB"
WRITE = """
import sys, torch
torch.save({f"w{i}": torch.ones(256) for i in range(int(sys.argv[1]))}, sys.argv[1] + ".pt")
"""


def show_growth(what, size, cost):
    """`cost` gives seconds and megabytes for a size."""
    small, large = cost(size), cost(10 * size)
    for index, figures in enumerate(FIGURES):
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
    """This has hardly any fixed cost, so its growth is near the goal, and has to be measured closely.

    One short run would escape the machine's slow spells more often than a long one, so ten make up a turn.
    """

    def verifier(size, count):
        def turn():
            runs = [run(PROGRAM, "inspect", "--verify", folder / f"{size}.pt") for _ in range(count)]
            return mean(usage.cpu_seconds for usage in runs), max(usage.peak_mb for usage in runs)

        run(PYTHON, "-c", WRITE, size, cwd=folder)
        return turn

    sides = interleave(21, verifier(100_000, 1), verifier(10_000, 10))
    for index, figures in enumerate(FIGURES):
        large, small = ([cost[index] for cost in side] for side in sides)
        what = f"inspect --verify: 100,000 / 10,000 ({interval(large, small)})"
        show(what, figures.format(median(large), median(small)), ratio(large, small), at_most=10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind, size in SIZES.items():
            show_growth(f"a report, {kind.replace('_', ' ')}", size, failure(Path(scratch), kind))
        inspection(Path(scratch))
