"""Failures of pickle, copy and multiprocessing that need only the standard library."""

from pickling import copies, depths, names, paths, processes, protocols, races

if __name__ == "__main__":
    paths.spelling()
    protocols.protocols()
    protocols.destinations()
    protocols.advice()
    names.names()
    copies.copies()
    depths.depths()
    races.races()
    processes.starts()
    processes.messages()
