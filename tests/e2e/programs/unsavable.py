"""Makes a tensor that TorchScript cannot save. The builds without MKL-DNN are too old for sparse ones."""

import torch.backends.mkldnn


def to_mkldnn(tensor):
    return tensor.to_mkldnn()


def to_sparse(tensor):
    return tensor.to_sparse()


unsavable = to_mkldnn if torch.backends.mkldnn.is_available() else to_sparse
