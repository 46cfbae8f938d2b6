"""This PyTorch keeps TorchScript under private names only. The pickler behind them is the same."""

import torch
from torch import nn
from torch.jit._script import script


class Jitter(nn.Module):
    def __init__(self):
        super().__init__()
        self.rng = torch.Generator()

    def forward(self, x):
        return x


model = script(nn.Sequential(nn.Linear(4, 4), Jitter()))
model.save("jitter.pt")
