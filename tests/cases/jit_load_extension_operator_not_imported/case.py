"""The library that provides the operators is installed, but this process never imports it."""

import torch

torch.jit.load("proposals.pt")
