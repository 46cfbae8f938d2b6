"""A model that cannot be saved, for `make demo`. PyTorch's error names a type, and never the place."""

import threading

import torch
from torch import nn


class Metrics:
    def __init__(self) -> None:
        self.totals = {"loss": 0.0}
        self.guard = threading.Lock()


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 8), nn.ReLU())
        self.head = nn.Linear(8, 2)
        self.metrics = Metrics()
        self.head.register_forward_hook(lambda module, inputs, output: output.tanh())


model = Tagger()
torch.save(model, "last.pt")
