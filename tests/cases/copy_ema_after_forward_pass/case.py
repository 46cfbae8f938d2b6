"""A warm-up pass leaves tensors with autograd history on the model; the detached one is harmless."""

import copy

import torch
from torch import nn


class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(4, 4)

    def forward(self, x):
        scores = self.gate(x).softmax(-1)
        self.last_scores = scores.detach()
        self.balance_loss = scores.var()
        return x * scores


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.router = Router()

    def forward(self, x):
        return self.router(x)


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(4, 4)
        self.carry = None

    def forward(self, x):
        self.carry = list(self.cell(x, self.carry))
        return self.carry[0]


class Tracker(nn.Module):
    def __init__(self):
        super().__init__()
        self.mixer = Mixer()
        self.memory = Memory()

    def forward(self, x):
        return self.memory(self.mixer(x))


model = Tracker()
model(torch.ones(2, 4))
ema = copy.deepcopy(model)
