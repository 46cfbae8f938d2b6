"""Save a checkpoint with an array in it under NumPy 2."""

import numpy as np
import torch
from torch import nn

torch.save(
    {"weights": nn.Linear(3, 2).state_dict(), "channel_means": np.array([0.4, 0.5, 0.6])}, "trained.pt"
)
