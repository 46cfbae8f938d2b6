"""Every key is there, behind a prefix added by the compiled wrapper."""

import torch
from torch import nn


def build():
    return nn.Sequential(*[nn.Linear(4, 4) for _ in range(12)])


trained = torch.compile(build(), backend="eager")
torch.save(trained.state_dict(), "weights.pt")

build().load_state_dict(torch.load("weights.pt"))
