"""Forked workers inherit the dataset, so its lambda and its lock are never pickled."""

import threading

import torch
from torch.utils.data import DataLoader, Dataset


class Squares(Dataset):
    def __init__(self):
        self.transform = lambda i: torch.tensor(i * i)
        self.guard = threading.Lock()

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.transform(index)


if __name__ == "__main__":
    batches = list(DataLoader(Squares(), batch_size=4, num_workers=1, multiprocessing_context="fork"))
    assert batches[0].tolist() == [0, 1, 4, 9]
    print("ok")
