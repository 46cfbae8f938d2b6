"""One of three shards stops in the middle of a tensor; the error does not say which."""

import os

import torch
from torch import nn

shards = [f"shard_{i}.bin" for i in range(3)]
for shard in shards:
    torch.save(nn.Linear(256, 256).state_dict(), shard)
os.truncate(shards[1], 150000)

for shard in shards:
    torch.load(shard)
