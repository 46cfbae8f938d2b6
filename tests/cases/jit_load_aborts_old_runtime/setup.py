"""Script a model that has an unset attribute, with a recent PyTorch."""

import torch
from torch import nn


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))
        self.run_owner = None

    def forward(self, x):
        return x * self.gain


torch.jit.script(Scorer()).save("scorer.pt")
