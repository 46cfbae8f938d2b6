"""A layer takes a Python branch on a value that export knows only symbolically."""

import torch
from torch import nn


class Limiter(nn.Module):
    def forward(self, x):
        if x.abs().max() > 10:
            return x / 10
        return x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(4, 4), Limiter(), nn.Linear(4, 2))

    def forward(self, x):
        return self.blocks(x)


model = Net()
torch.export.export(model, (torch.ones(1, 4),))
