"""An unpinned dependency moved to a PyTorch without torch.jit.load."""

import torch

torch.jit.load("vad.pt")
