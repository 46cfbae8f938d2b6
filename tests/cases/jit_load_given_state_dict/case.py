"""A server that expects TorchScript is handed ordinary weights; no file is actually missing."""

import torch
from torch import nn

torch.save(nn.Linear(4, 2).state_dict(), "model.pt")

torch.jit.load("model.pt")
