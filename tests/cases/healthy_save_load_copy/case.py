"""A full round trip of a model that drops its lock and its log in __getstate__."""

import copy
import threading

import torch
from torch import nn


class Served(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 2)
        self.guard = threading.Lock()
        self.log = open("requests.log", "a")

    def __getstate__(self):
        return {k: v for k, v in vars(self).items() if k not in ("guard", "log")}


model = Served()
torch.save(model, "whole.pt")
torch.save(model.state_dict(), "weights.pt")
restored = torch.load("whole.pt", weights_only=False)
restored.load_state_dict(torch.load("weights.pt"))
assert torch.equal(copy.deepcopy(restored).fc.weight, model.fc.weight)
print("ok")
