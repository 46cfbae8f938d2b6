"""Models with one fault each, and the runner that hands them to PyTorch's tracers and compilers.

A scenario returns what to call. Its decorator says what the report must hold, and `# fails` marks the line
that the report must give.
"""

import importlib.util
import inspect
import io
import os
import sys
import warnings

import torch
from scenarios import attempt
from torch import nn
from torchscript import trace

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
BLOCK = ".blocks[1]"
VALUE = "traced-value-as-python"
STRAY = "unregistered-submodule"
BOUNDARY = "unsupported-input-output"
ATTRIBUTE = "unsupported-script-attribute"
PYTHON_OP = "python-op-in-script"
CHECK = "trace-check-failed"
HAS_BOARD = importlib.util.find_spec("tensorboard") is not None
SCENARIOS = []


class Net(nn.Module):
    def __init__(self, *blocks):
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(4, 4), *blocks)

    def forward(self, x):
        return self.blocks(x)


class Block(nn.Module):
    """Keeps whatever it is given."""

    def __init__(self, **attributes):
        super().__init__()
        for name, value in attributes.items():
            setattr(self, name, value)


def block(forward, **attributes):
    """A module of a class of its own, whose forward() is this function."""
    return type("Inner", (Block,), {"forward": forward})(**attributes)


def example():
    return torch.ones(2, 4)


def scenario(cause, paths=(BLOCK,), says=(), since=(0,), until=(99,), marked=True, when=True):
    """A cause of None expects no report, and paths of None any culprits."""

    def register(function):
        expected = {"cause": cause, "paths": paths, "says": says, "marked": marked}
        if when and since <= VERSION <= until:
            SCENARIOS.append((function, expected))
        return function

    return register


def onnx_export(model, inputs, **options):
    """The exporter that is built on torch.jit.trace, unless `dynamo` asks for the other."""
    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        options.setdefault("dynamo", False)
    torch.onnx.export(model, inputs, None if options.get("dynamo") else io.BytesIO(), **options)


def trace_block(forward, **attributes):
    model = Net(block(forward, **attributes))
    trace(model, example())


def add_graph(model, inputs):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("events") as board:
        board.add_graph(model, inputs)


def rounds(self, x):
    return x[:, : round(x.size(1) * 0.5)]  # fails


def mismatched(self, x):
    return x.view(x.size(0), 7)  # fails


class Pair(nn.Module):
    def forward(self, x, extra):
        return x * 2


def quietly(function):
    """PyTorch prints errors and graphs, from C++ too, where the outcomes belong."""
    outcomes = os.dup(1)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        function()
    finally:
        sys.stdout.flush()
        os.dup2(outcomes, 1)
        os.close(outcomes)


def main():
    """Runs the scenarios whose names start with an argument, or all."""
    warnings.simplefilter("ignore")
    for function, expected in SCENARIOS:
        if function.__name__.startswith(tuple(sys.argv[1:]) or ""):
            attempt(function.__name__, lambda function=function: quietly(function), **expected)
