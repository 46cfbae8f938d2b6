"""Data that nests too deeply."""

import copy
import pickle

from pickling.support import Box, fails


def chain(length, link):
    node = None
    for _ in range(length):
        node = link(node)
    return node


def depths():
    tree = {"name": "t", "roots": [chain(900, lambda child: Box(children=[child]))]}
    fails(
        "deep_copy",
        "recursion-limit",
        ["['roots'][0]"],
        tree,
        copy.deepcopy,
        operation="copy",
        mentions=["chain of 900", ".children[0]"],
    )
    fails(
        "deep_dicts",
        "recursion-limit",
        ["['all']"],
        {"all": chain(600, lambda rest: {"next": rest})},
        pickle._dumps,
    )
    fails(
        "deep_pickle",
        "recursion-limit",
        [".head"],
        Box(head=chain(60000, lambda rest: Box(rest=rest))),
        mentions=[".rest"],
    )
