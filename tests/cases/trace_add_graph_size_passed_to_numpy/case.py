"""Under tracing a size is a tensor, so NumPy divides tensors although the model never does."""

import numpy as np
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter


class ClipEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(6, 3)

    def forward(self, frames):
        codes = []
        for t in np.arange(frames.size(1)):
            codes.append(self.embed(frames[:, t]))
        return torch.stack(codes).mean(0)


model = ClipEncoder()
clip = torch.ones(2, 5, 6)
model(clip)
with SummaryWriter("events") as board:
    board.add_graph(model, clip)
