"""A callback opens its log lazily, so the second save fails and ruins the first one's file."""

import torch
from torch import nn


class Patience:
    def __init__(self):
        self.bad_epochs = 0


class EpochLog:
    def __init__(self):
        self.stream = None

    def write(self, line):
        if self.stream is None:
            self.stream = open("epochs.log", "a")
        print(line, file=self.stream)


target = "latest.pt"
state = {"weights": nn.Linear(4, 2).state_dict(), "callbacks": [Patience(), EpochLog()]}
torch.save(state, target)

state["callbacks"][1].write("epoch 1 done")
torch.save(state, target)
