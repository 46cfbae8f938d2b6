"""A training script that stores two of its own objects next to the weights."""

import torch
from torch import nn


class LossHistory:
    def __init__(self):
        self.values = [0.9, 0.4]


class RunOptions:
    def __init__(self):
        self.epochs = 2


torch.save(
    {"weights": nn.Linear(4, 2).state_dict(), "history": LossHistory(), "options": RunOptions()}, "final.pt"
)
