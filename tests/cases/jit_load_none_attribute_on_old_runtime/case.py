"""The attributes are not at fault: the runtime is older than the PyTorch that wrote the file."""

import torch

torch.jit.load("scorer.pt")
