"""A job was killed just after creating its newest checkpoint, and the restart picks that one."""

import glob

import torch
from torch import nn

for epoch in (1, 2):
    torch.save(nn.Linear(2, 2).state_dict(), f"epoch_{epoch}.pt")
open("epoch_3.pt", "wb").close()

newest = sorted(glob.glob("epoch_*.pt"))[-1]
torch.load(newest)
