"""Three things block the save, and the error shows only the first.

Innocent: what Replay.__getstate__ drops, what Feed.__reduce__ rebuilds, the named logger,
the compiled pattern and the reference cycle.
"""

import logging
import re
import threading

import torch
from torch import nn


class Replay:
    def __init__(self):
        self.spill = open("spill.bin", "wb")
        self.read_lock = threading.RLock()
        self.write_lock = threading.RLock()

    def __getstate__(self):
        return {k: v for k, v in vars(self).items() if k not in ("spill", "read_lock")}


class Feed:
    def __init__(self, count):
        self.count = count
        self.steps = (i for i in range(count))

    def __reduce__(self):
        return Feed, (self.count,)


class Metrics:
    def __init__(self, owner):
        self.owner = owner
        self.totals = {"reward": 0.0, "length": 0.0}
        self.names = self.totals.keys()


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor = nn.Linear(4, 2)
        self.critic = nn.Linear(4, 1)
        self.log = logging.getLogger("agent")
        self.no_decay = re.compile("bias$")
        self.feed = Feed(10)
        self.replay = Replay()
        self.groups = [{"params": list(self.actor.parameters())}, {"params": self.critic.parameters()}]
        self.metrics = Metrics(self)


agent = Agent()
torch.save(agent, "agent.pt")
