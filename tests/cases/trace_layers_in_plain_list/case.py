"""Layers kept in a Python list are not submodules, so the tracer meets weights it does not know."""

import torch
from torch import nn


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        self.strides = [8, 16]
        self.laterals = [nn.Linear(4, 4) for _ in self.strides]

    def forward(self, x):
        for layer in self.laterals:
            x = layer(x)
        return x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(4, 4)
        self.pyramid = Pyramid()

    def forward(self, x):
        return self.pyramid(self.stem(x))


model = Net()
torch.jit.trace(model, torch.ones(1, 4))
