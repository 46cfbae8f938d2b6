"""The model returns a dictionary in which a disabled head leaves None."""

import torch
from torch import nn


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.classify = nn.Linear(4, 3)
        self.locate = nn.Linear(4, 4)

    def forward(self, x):
        return {"logits": self.classify(x), "boxes": self.locate(x), "masks": None}


model = Heads()
torch.jit.trace(model, torch.ones(1, 4), strict=False)
