"""A stage keeps the event that stops its prefetcher."""

import threading

import torch
from torch import nn


class Pipeline(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        self.stages[1].stop = threading.Event()


model = Pipeline()
torch.save(model, "pipeline.pt")
