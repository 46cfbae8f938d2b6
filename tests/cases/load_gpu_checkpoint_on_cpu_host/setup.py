"""Write a checkpoint whose storages are tagged as living on the second GPU."""

import torch
from torch import nn

torch.serialization.register_package(0, lambda storage: "cuda:1", lambda storage, location: None)
torch.save(nn.Linear(4, 2).state_dict(), "from_cluster.pt")
