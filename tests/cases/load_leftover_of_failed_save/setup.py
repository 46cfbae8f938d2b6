"""A training run whose save fails while pickling, and which carries on regardless."""

import torch
from torch import nn

try:
    torch.save({"model": nn.Linear(4, 2).state_dict(), "schedule": lambda step: 0.1}, "best.pt")
except Exception:
    pass
