"""No package is missing: the file was written by NumPy 2 and is read by NumPy 1."""

import torch

torch.load("trained.pt")
