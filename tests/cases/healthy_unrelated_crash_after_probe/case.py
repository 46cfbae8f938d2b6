"""The crash has nothing to do with the pickling error that was handled just before it."""

import pickle
import threading

import torch
from torch import nn

try:
    pickle.dumps(threading.Lock())
except TypeError:
    pass
torch.save(nn.Linear(4, 2).state_dict(), "start.pt")

batch_size = 0
if batch_size <= 0:
    raise ValueError("batch size must be positive")
