"""Only the weights are wanted, but the file also refers to classes in the trainer's __main__."""

import torch
from torch import nn

checkpoint = torch.load("final.pt", weights_only=False)
nn.Linear(4, 2).load_state_dict(checkpoint["weights"])
