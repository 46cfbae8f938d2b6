"""The buffer holds a good checkpoint, but its position is still at the end."""

import io

import torch
from torch import nn

buffer = io.BytesIO()
torch.save(nn.Linear(4, 2).state_dict(), buffer)
torch.load(buffer)
