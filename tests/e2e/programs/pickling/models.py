"""What the scenarios that need PyTorch share."""

import torch
import torch.distributed
import torch.multiprocessing
from torch import nn

VERSION = tuple(int(part) for part in torch.__version__.split(".")[:2])
NON_LEAF = "non-leaf-tensor"


class Net(nn.Module):
    def __init__(self, **attributes):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2))
        self.heads = nn.ModuleDict({"a": nn.Linear(2, 1)})
        for name, value in attributes.items():
            setattr(self, name, value)


def save(value, **options):
    torch.save(value, "model.pt", **options)


def with_history():
    return torch.ones(2, requires_grad=True) * 2
