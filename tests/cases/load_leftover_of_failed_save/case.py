"""The file is a well-formed archive with no data in it: an earlier save raised."""

import torch

path = "best.pt"
torch.load(path)
