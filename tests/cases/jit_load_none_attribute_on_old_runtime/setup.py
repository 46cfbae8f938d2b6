"""Script a model that has unset attributes with a recent PyTorch, and ship it without debug records."""

import zipfile

import torch
from torch import nn


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))
        self.run_owner = None
        self.sample_batch = None

    def forward(self, x):
        return x * self.gain


torch.jit.script(Scorer()).save("full.pt")
with zipfile.ZipFile("full.pt") as full, zipfile.ZipFile("scorer.pt", "w") as slim:
    for name in full.namelist():
        if not name.endswith(".debug_pkl"):
            slim.writestr(name, full.read(name))
