"""A TorchScript archive goes to torch.load, whose advice is to turn off a safety check."""

import torch
from torch import nn

path = "inpaint.pt"
torch.jit.trace(nn.Linear(4, 2), torch.ones(1, 4)).save(path)

torch.load(path)
