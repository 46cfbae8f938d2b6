"""One of two instances of a class got its size from NumPy; the array that forward ignores is fine."""

import numpy as np
import torch
from torch import nn


class Flatten(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width

    def forward(self, x):
        return x.reshape(-1, self.width)


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.action_names = np.array(["left", "right"])
        self.branches = nn.Sequential(Flatten(6), Flatten(np.prod((2, 3))))

    def forward(self, x):
        return self.branches(x)


model = Policy()
torch.jit.script(model)
