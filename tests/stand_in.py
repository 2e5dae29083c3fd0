"""A second device on a machine that has none.

Its tensors are really on the CPU, so they have values, but Python sees them on "mps", the strictest of our devices.
Mixing them with the CPU's, making one float64 or handing one to NumPy raises, as it would there. Each wait for the
device is counted by the line of ours that caused it. It holds for one thread, and knows nothing of real kernels.
"""

import sys
from collections import Counter
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

import mirage

DEVICE, _CPU = torch.device("mps", 0), torch.device("cpu")
_OURS = str(Path(mirage.__file__).parent)
_WAITS = {"item", "tolist", "equal", "allclose", "nonzero", "unique", "masked_select", "__contains__"}
_WAITS |= {"__bool__", "__int__", "__float__", "__index__"}
_FOLLOW_THE_FIRST = {"copy_", "expand_as", "view_as", "new_tensor", "_has_compatible_shallow_copy_type"}


def is_there(tensor):
    """The mark is on the storage, so views and ``parameter.data = ...`` carry it along."""
    return isinstance(tensor, torch.Tensor) and hasattr(tensor.untyped_storage(), "on_stand_in")


def _marked(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor) and not tensor.is_meta:
            if tensor.dtype == torch.float64:
                raise TypeError("MPS has no float64.")
            tensor.untyped_storage().on_stand_in = True
    return result


def _names_it(value):
    return isinstance(value, str | torch.device) and str(value) in ("mps", "mps:0")


class StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        if name in ("__get__", "__set__"):
            return self._attribute(function, args)
        if name in ("to", "cpu", "type_as"):
            return self._move(name, args, kwargs)
        if name == "_parse_to" and args and is_there(args[0]):  # as in ``module.to(tensor)``
            return function(DEVICE, args[0].dtype)
        if function is torch.device or name == "_parse_to":
            return function(*args, **kwargs)
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        if kwargs.get("device") is not None:
            there = _names_it(kwargs["device"])
            result = function(*args, **tree_map(lambda one: _CPU if _names_it(one) else one, kwargs))
            shared = any(result is one for one in tensors) and there != is_there(result)
            return self._placed(result.clone() if shared else result, there)
        if not any(map(is_there, tensors)):
            return function(*args, **kwargs)
        self._check(name, tensors)
        return self._placed(function(*args, **kwargs), is_there(tensors[0]) or name not in _FOLLOW_THE_FIRST)

    def _placed(self, result, there):
        return _marked(result) if there else result

    def _check(self, name, tensors):
        first = tensors[0]
        if name in ("numpy", "__array__"):
            raise TypeError("A tensor on the device cannot become an array.")
        masked = name in ("__getitem__", "__setitem__") and any(one.dtype == torch.bool for one in tensors[1:])
        if name in _WAITS or masked or (name == "copy_" and not is_there(first)):
            self._wait()
        if name in ("__getitem__", "__setitem__") and is_there(first):  # whose indices may be anywhere
            tensors = [one for one in tensors if one.is_floating_point()]
        if name not in _FOLLOW_THE_FIRST and any(one.ndim and not is_there(one) and not one.is_meta for one in tensors):
            raise RuntimeError(f"{name} was given tensors on both the device and the CPU.")

    def _attribute(self, function, args):
        name, there = getattr(function.__self__, "__name__", ""), is_there(args[0])
        if there and name in (told := {"device": DEVICE, "is_cpu": False, "is_mps": True}):
            return told[name]
        return self._placed(function(*args), there and name == "grad")

    def _move(self, name, args, kwargs):
        tensor, *rest = args
        given = [_CPU] if name == "cpu" else [*rest, *kwargs.values()]
        like = next((one for one in given if isinstance(one, torch.Tensor)), None)
        place = next((one for one in given if isinstance(one, str | torch.device)), None)
        dtype = next((one for one in given if isinstance(one, torch.dtype)), (tensor if like is None else like).dtype)
        if str(place) == "meta" or tensor.is_meta or (like is not None and like.is_meta):
            return tensor.to("meta", dtype)
        there = is_there(tensor if like is None else like) if place is None else _names_it(place)
        if is_there(tensor) and not there:
            self._wait()
        return self._placed(tensor.to(dtype, copy=kwargs.get("copy", False) or there != is_there(tensor)), there)

    def _wait(self):
        frame = sys._getframe()
        while frame and not frame.f_code.co_filename.startswith(_OURS):
            frame = frame.f_back
        self.waits[f"{Path(frame.f_code.co_filename).name}:{frame.f_code.co_name}" if frame else "elsewhere"] += 1
