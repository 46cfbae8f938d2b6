"""Tracing succeeds, but two layers call autograd Functions that exist only in Python."""

import torch
from torch import nn


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


class FlipGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return -grad


class Quantize(nn.Module):
    def forward(self, x):
        return RoundThrough.apply(x)


class Reverse(nn.Module):
    def forward(self, x):
        return FlipGradient.apply(x)


class Adapter(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), Quantize())
        self.head = nn.Sequential(Reverse(), nn.Linear(4, 2))

    def forward(self, x):
        return self.head(self.body(x))


model = Adapter()
traced = torch.jit.trace(model, torch.ones(1, 4))
torch.jit.save(traced, "adapter.pt")
