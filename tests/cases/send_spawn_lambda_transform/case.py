"""Spawned DataLoader workers receive the dataset by pickle; forked ones never did."""

import torch
from torch.utils.data import DataLoader, Dataset


class Pipeline:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, x):
        for step in self.steps:
            x = step(x)
        return x


def build_pipeline(scale):
    return Pipeline([torch.flatten, lambda x: x / scale, torch.tanh])


class Patches(Dataset):
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.transform(torch.full((2, 2), float(index)))


if __name__ == "__main__":
    dataset = Patches(build_pipeline(255))
    list(DataLoader(dataset, batch_size=2, num_workers=1, multiprocessing_context="spawn"))
