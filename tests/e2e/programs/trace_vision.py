"""Traces, scripts and exports torchvision's models: as they are, or with a fault in one inner block."""

import hashlib
import sys
import warnings

import torch
import torchvision
from scenarios import attempt
from torch import nn

BLOCKS = {
    "squeezenet1_1": "features.7",
    "resnet18": "layer3.1",
    "mobilenet_v2": "features.9",
    "shufflenet_v2_x0_5": "stage3.4",
    "efficientnet_b0": "features.4.1",
}


class RoundsASize(nn.Module):
    def forward(self, x):
        return x[:, : round(x.size(1) * 1.0)]


class HasANumpySize(nn.Module):
    def __init__(self):
        super().__init__()
        self.count = torch.tensor(1).numpy()[()]

    def forward(self, x):
        return x * self.count


class Branches(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def image():
    return torch.ones(1, 3, 32, 32)


CALLS = {
    "trace": (lambda model: torch.jit.trace(model, image()).inlined_graph, RoundsASize),
    "script": (lambda model: torch.jit.script(model).inlined_graph, HasANumpySize),
    "export": (lambda model: torch.export.export(model, (image(),), strict=False).graph, Branches),
}


def build(name):
    torch.manual_seed(0)
    return getattr(torchvision.models, name)().eval()


def plant(model, block, fault):
    """Follows the block's first convolution with the fault, and returns the name of that place."""
    layers = model.get_submodule(block).named_modules(prefix=block)
    name, layer = next((name, layer) for name, layer in layers if isinstance(layer, nn.Conv2d))
    parent, _, own = name.rpartition(".")
    setattr(model.get_submodule(parent), own, nn.Sequential(layer, fault).eval())
    return name + ".1"


def fingerprint(call, model):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        graph = str(call(model))
    return hashlib.sha256(graph.encode()).hexdigest(), [f"{w.lineno}: {w.message}" for w in caught]


for name in list(BLOCKS)[: int(sys.argv[2])]:
    for verb, (call, fault) in CALLS.items():
        model = build(name)
        planted = plant(model, BLOCKS[name], fault()) if sys.argv[1] == "faulty" else None
        attempt(f"{verb}-{name}", lambda call=call, model=model: fingerprint(call, model), planted=planted)
