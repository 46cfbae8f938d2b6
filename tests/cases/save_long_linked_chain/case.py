"""Every transition points at the one before, so pickle nests thousands of levels deep."""

import torch
from torch import nn


class Transition:
    def __init__(self, reward, previous):
        self.reward = reward
        self.previous = previous


class Memory:
    def __init__(self):
        self.newest = None

    def add(self, reward):
        self.newest = Transition(reward, self.newest)


memory = Memory()
for step in range(5000):
    memory.add(float(step))
checkpoint = {"policy": nn.Linear(4, 2).state_dict(), "memory": memory}
torch.save(checkpoint, "policy.pt")
