"""Only the blocks that widen the features use a lambda for their skip connection."""

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, narrow, wide):
        super().__init__()
        self.fc = nn.Linear(narrow, wide)
        self.activation = F.relu
        self.skip = nn.Identity() if narrow == wide else lambda x: F.pad(x, (0, wide - narrow))

    def forward(self, x):
        return self.activation(self.fc(x) + self.skip(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.Sequential(Block(4, 4), Block(4, 8), Block(8, 8), Block(8, 16))


model = Net()
torch.save(model, "net.pt")
