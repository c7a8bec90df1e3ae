"""NVIDIA's own headers, from its wheels, as oracles."""

from importlib.metadata import files


def include_folder(distribution, header):
    return next(path.locate().parent for path in files(distribution) if path.name == header)
