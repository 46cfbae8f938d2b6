"""dill copes with the lambda and the lock; one example in fifty holds a generator."""

import threading

import dill
import torch


class Example:
    def __init__(self, text):
        words = text.split()
        self.tokens = words if text.islower() else (word.lower() for word in words)


class Corpus:
    def __init__(self, lines):
        self.sort_key = lambda example: len(example.tokens)
        self.lock = threading.Lock()
        self.examples = [Example(line) for line in lines]


corpus = Corpus("Mixed Case" if i == 37 else "plain text" for i in range(50))
torch.save(corpus, "corpus.pt", pickle_module=dill)
