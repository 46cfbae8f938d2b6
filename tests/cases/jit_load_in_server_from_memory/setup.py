"""Script a model with unset attributes in two classes, and ship it without debug records."""

import zipfile

import torch
from torch import nn


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.tuner = None

    def forward(self, x):
        return x + 1


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.trainer = None
        self.sample_batch = None
        self.head = Head()

    def forward(self, x):
        return self.head(x)


torch.jit.script(Ranker()).save("full.pt")
with zipfile.ZipFile("full.pt") as full, zipfile.ZipFile("model.pt", "w") as slim:
    for name in full.namelist():
        if not name.endswith(".debug_pkl"):
            slim.writestr(name, full.read(name))
