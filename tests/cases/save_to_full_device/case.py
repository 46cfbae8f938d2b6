"""The checkpoint goes to a device that has no room left."""

import os

import torch
from torch import nn

target = "step_5000.pt"
os.symlink("/dev/full", target)
torch.save(nn.Linear(256, 256).state_dict(), target)
