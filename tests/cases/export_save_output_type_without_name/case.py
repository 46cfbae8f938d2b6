"""The output class can be flattened, which is enough to export but not to save."""

import torch
from torch import nn
from torch.utils import _pytree as pytree


class Prediction:
    def __init__(self, logits):
        self.logits = logits


pytree.register_pytree_node(Prediction, lambda p: ([p.logits], None), lambda values, _: Prediction(*values))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 2)

    def forward(self, x):
        return Prediction(self.fc(x))


program = torch.export.export(Net(), (torch.ones(1, 4),))
torch.export.save(program, "net.pt2")
