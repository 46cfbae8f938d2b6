"""put() returns normally, a background thread drops the item, and the reader gets nothing."""

import torch
import torch.multiprocessing as mp
from torch import nn

if __name__ == "__main__":
    critic = nn.Linear(3, 1)
    observation = torch.ones(3)
    rollout = {
        "episode": 7,
        "steps": [{"value": critic(observation).item()}, {"value": critic(observation)}],
    }
    queue = mp.get_context("fork").Queue()
    queue.put(rollout)
    queue.get(timeout=3)
