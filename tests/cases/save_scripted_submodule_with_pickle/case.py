"""One activation was scripted for speed, and the eager model around it goes to torch.save."""

import torch
from torch import nn


class SoftGate(nn.Module):
    def forward(self, x):
        return x * torch.sigmoid(x)


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.act = torch.jit.script(SoftGate()) if fused else SoftGate()


class Potential(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList([Block(False), Block(True)])


model = Potential()
torch.save(model, "potential.pt")
