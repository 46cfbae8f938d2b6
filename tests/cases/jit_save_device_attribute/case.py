"""Two layers remember their device, which this PyTorch can script but cannot save."""

import torch
from torch import nn


class Positions(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = 0.5
        self.device = torch.device("cpu")

    def forward(self, x):
        return x + self.scale * torch.ones([4], device=self.device)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), Positions())
        self.head = Positions()

    def forward(self, x):
        return self.head(self.encoder(x))


model = torch.jit.script(Tagger())
torch.jit.save(model, "tagger.pt")
