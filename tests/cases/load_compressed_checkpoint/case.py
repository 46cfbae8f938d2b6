"""A good checkpoint was compressed for upload and kept its old name."""

import gzip
import io

import torch
from torch import nn

buffer = io.BytesIO()
torch.save(nn.Linear(4, 2).state_dict(), buffer)
path = "release.pth.tar"
with gzip.open(path, "wb") as packed:
    packed.write(buffer.getvalue())

torch.load(path)
