"""A per-file size limit stops the write part of the way through, with plenty of disk free."""

import resource

import torch
from torch import nn

_, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, hard))
model = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 8192))
torch.save(model.state_dict(), "weights.pt")
