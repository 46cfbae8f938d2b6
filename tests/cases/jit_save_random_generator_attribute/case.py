"""Scripting accepts the attribute, but the TorchScript pickler has no encoding for its type."""

import torch
from torch import nn


class Jitter(nn.Module):
    def __init__(self):
        super().__init__()
        self.where = torch.device("cpu")
        self.rng = torch.Generator()

    def forward(self, x):
        return x + 0.01 * torch.randn_like(x)


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), Jitter())

    def forward(self, x):
        return self.layers(x)


model = Denoiser()
scripted = torch.jit.script(model)
torch.jit.save(scripted, "denoiser.pt")
