"""TorchScript's calls on every PyTorch: 2.16 keeps them under private names only."""

import torch

if hasattr(torch.jit, "script"):
    from torch.jit import load, save, script, trace
else:
    from torch.jit._script import script
    from torch.jit._serialization import load, save
    from torch.jit._trace import trace

__all__ = ["load", "save", "script", "trace"]
