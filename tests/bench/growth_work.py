"""Failures of any size, for bench_growth.py. Prints the processor time of the clones and reporters."""

import argparse
import io
import resource
import sys
import threading
import traceback
import warnings

import torch


def layers(count):
    return torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(count)))


def torchscript_values(count):
    model = layers(1)
    model[0].rows, model[0].rng = [(number, [number]) for number in range(count)], torch.Generator()
    scripted = torch.jit.script(model)
    return lambda: torch.jit.save(scripted, io.BytesIO())


def pickled_layers(count):
    model = layers(count)
    model[-1].guard = threading.Lock()
    return lambda: torch.save(model, "model.pt")


def culprits(count):
    state = {f"guard{number}": threading.Lock() for number in range(count)}
    return lambda: torch.save(state, "state.pt")


def checkpoint_entries(count):
    torch.save({**layers(count // 2).state_dict(), "arguments": argparse.Namespace()}, "model.pt")
    return lambda: torch.load("model.pt")


def state_dict_keys(count):
    model = layers(count // 2)
    state = {f"module.{key}": value for key, value in model.state_dict().items()}
    return lambda: model.load_state_dict(state)


class Rounds(torch.nn.Module):
    def forward(self, x):
        return x * round(x.size(0) / 2)


def traced_layers(count):
    model = layers(count).append(Rounds())
    return lambda: torch.jit.trace(model, torch.ones(1, 2))


def seconds_in_children():
    """PyTorch's own time for some of these grows quadratically, and would drown ours."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    fail = globals()[sys.argv[1]](int(sys.argv[2]))
    start = seconds_in_children()
    try:
        fail()
    except Exception:
        traceback.print_exc()
    print(seconds_in_children() - start)
