"""Writes a repository of models for server.c, with whichever PyTorch runs this."""

import torch
import torchscript
from load_support import read, rewritten, saved, write
from torch import nn


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.tuner = None

    def forward(self, x):
        return torch.cos(x)


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.trainer = None
        self.head = Head()

    def forward(self, x):
        return self.head(x)


torchscript.save(torchscript.script(Ranker()), "ranker.pt")
rewritten("ranker.pt", "slim.pt", b"", b"")
rewritten("slim.pt", "good.pt", b"NoneType", b"None")
rewritten("good.pt", "ops.pt", b"torch.cos(", b"ops.torchvision.nms(")
write("cut.pt", read("ranker.pt")[:700])
write("empty.pt", b"")
write("pointer.pt", b"version https://git-lfs.github.com/spec/v1\noid sha256:5e\nsize 1000\n")
saved("weights.pt", nn.Linear(2, 2).state_dict())
