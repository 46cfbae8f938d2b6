"""The old runtime aborts while wording its own error, so Python never sees an exception."""

import resource

import torch

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
torch.jit.load("scorer.pt")
