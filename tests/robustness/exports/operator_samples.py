"""Small valid arguments for every operator: a value for each, by name."""

import functools

import torch

from operators import records
from operators.device import OPERATORS
from operators.record import RECORDS, Maker, expected_results, map_tensors
from operators.test_records import all_arguments

records.load_all()
_RECORD_OF = {record.name: record for record in reversed(RECORDS)}


def _longs(*shape):
    return torch.zeros(shape, dtype=torch.int64)


_X = torch.linspace(0.1, 0.9, 6).reshape(2, 3)
_SEED = {"seed": 1, "offset": 0, "seedTensor": _longs(1), "offsetTensor": _longs(1)}
_UNIQUE = {"self": _X, "sorted": True, "returnInverse": True, "returnCounts": True, "dim": 0}
_ALONG_AN_AXIS = {"valueOut": _X, "inverseOut": _longs(2), "countsOut": _longs(2)}

# For operators without a record, by the start of their names. One may not take all that is here.
_WITHOUT_RECORD = {
    "UniqueDim": _UNIQUE | _ALONG_AN_AXIS,
    "UniqueConsecutive": _UNIQUE | _ALONG_AN_AXIS,
    "Unique": _UNIQUE | {"valueOut": _X, "inverseOut": _longs(2, 3), "countsOut": _longs(6)},
    "MaskedSelect": {"self": _X, "mask": _X > 0.3, "out": _X.flatten()},
    "Nonzero": {"self": _X, "out": _longs(6, 2)},
    "Svd": {"self": _X, "fullMatrices": False, "computeUv": True}
    | {"sigma": _X[:, 0], "uOut": _X[:, :2], "vOut": _X.T},
    "RReluWithNoise": _SEED
    | {"self": _X, "noise": _X, "lower": 0.1, "upper": 0.3, "training": True, "out": _X},
    "InplaceUniform": _SEED | {"self": _X, "low": 0.0, "high": 1.0},
    "InplaceNormal": _SEED | {"self": _X, "mean": 0.0, "std": 1.0},
    "InplaceRandom": _SEED | {"self": _X, "low": 0, "high": 9},
    "InplaceBernoulliTensor": _SEED | {"self": _X, "prob": _X},
    "InplaceBernoulli": _SEED | {"self": _X, "prob": 0.5},
    "NormalFloatFloat": _SEED | {"mean": 0.0, "std": 1.0, "out": _X},
    "NormalFloatTensor": _SEED | {"mean": 0.0, "std": _X, "out": _X},
    "NormalTensorFloat": _SEED | {"mean": _X, "std": 1.0, "out": _X},
    "NormalTensorTensor": _SEED | {"mean": _X, "std": _X, "out": _X},
    "SimThreadExponential": _SEED | {"self": _X, "count": 6, "rate": 2.0},
    "Randperm": _SEED | {"n": 5, "out": _longs(5)},
    "Multinomial": _SEED | {"self": _X, "numsamples": 2, "replacement": False, "out": _longs(2, 2)},
    "DropoutGenMask": _SEED
    | {"shape": [2, 3], "prob": 0.5, "probDataType": torch.float32, "out": _longs(16).byte()},
}


def _rank(sample):
    """Samples that leave nothing out and have nothing empty come first, and then small ones."""
    tensors = []
    map_tensors(tensors.append, sample)
    missing = sum(
        value is None or (isinstance(value, (list, tuple)) and not value) for value in sample
    )
    sizes = [tensor.numel() for tensor in tensors]
    return 0 in sizes, missing, sum(size == 1 for size in sizes), sum(sizes)


@functools.cache
def _samples_of(name):
    record = _RECORD_OF[name]
    return sorted(map(tuple, record.samples(Maker(record.dtypes[0], name))), key=_rank)


def _own_samples(name):
    if name not in _RECORD_OF:
        yield from (values for start, values in _WITHOUT_RECORD.items() if name.startswith(start))
        return
    record, names = _RECORD_OF[name], [argument.name for argument in OPERATORS[name].arguments]
    for sample in _samples_of(name):
        results = expected_results(record, sample, record.dtypes[0])
        yield dict(zip(names, all_arguments(name, sample, results), strict=True))


def _on_lists(operator, values):
    kinds = {"TensorList": [values["out"]] * 2, "Tensor": torch.ones(1), "ScalarList": [1, 2]}
    return {argument.name: kinds.get(argument.type, 1) for argument in operator.arguments}


def sample_for(operator):
    """A derived form has its base's sample. An output lends its shape and type."""
    is_derived = operator.base and operator.name not in _RECORD_OF
    for values in _own_samples(operator.base if is_derived else operator.name):
        if is_derived and operator.per_member:
            return _on_lists(operator, values)
        if not is_derived or values[operator.arguments[0].name].shape == values["out"].shape:
            return values
    raise LookupError(f"aclnn{operator.name} has no sample; give it a record, or a row above")
