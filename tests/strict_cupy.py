"""A stand-in for CuPy that computes with NumPy, and refuses what CuPy refuses.

Its arrays never turn into NumPy's unasked, never mix with them, and give arrays where NumPy gives
numbers. It has only the functions listed here, all of which CuPy has. It counts the waits for the
device and the bytes that cross to and from it.
"""

import inspect
import operator
from collections import Counter
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.sparse
import scipy.special

traffic = Counter()

_MAKERS = "arange empty eye full ones zeros"
_FUNCTIONS = """
    argpartition argsort array_equal array_split atleast_1d average bincount broadcast_to clip
    concatenate copy count_nonzero diff empty_like fill_diagonal flatnonzero full_like hstack imag
    interp iscomplexobj ix_ matmul max mean median moveaxis ndim nonzero ones_like pad ptp quantile
    real result_type roll searchsorted shape size sort stack sum tensordot vstack where zeros_like
"""
_METHODS = """
    all any astype clip conj copy diagonal fill max mean min ravel reshape squeeze std sum take
"""
_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor matmul"


def _inner(value):
    if isinstance(value, ndarray):
        return value._values
    if isinstance(value, np.ndarray):
        raise TypeError("A NumPy array was given to the GPU.")
    if type(value) in (list, tuple):
        return type(value)(map(_inner, value))
    return value


def _outer(value):
    if isinstance(value, (np.ndarray, np.generic)):
        return ndarray(np.asarray(value))
    return type(value)(map(_outer, value)) if type(value) in (list, tuple) else value


def _on_device(function):
    def call(*arguments, **options):
        if refused := options.keys() & {"where", "initial"}:
            raise TypeError(f"CuPy takes no {refused}.")
        options = {name: _inner(value) for name, value in options.items()}
        with np.errstate(all="ignore"):
            return _outer(function(*map(_inner, arguments), **options))

    return call


def _waiting(function):
    def call(self, *arguments):
        traffic["waits"] += 1
        return function(self._values, *arguments)

    return call


class ndarray:  # noqa: N801
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, values):
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def __getattr__(self, name):
        if name in ("ndim", "size", "itemsize", "strides", "nbytes"):
            return getattr(self._values, name)
        if name in ("real", "imag", "T"):
            return _outer(getattr(self._values, name))
        if name in _METHODS.split():
            return _on_device(getattr(self._values, name))
        raise AttributeError(name)

    @property
    def flat(self):
        return self.ravel()

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)

    def get(self):
        traffic.update(waits=1, to_host=self.nbytes)
        return self._values.copy()

    def __array__(self, dtype=None, copy=None):
        raise TypeError("A CuPy array does not turn into NumPy's unasked.")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        if method != "__call__" or ufunc is np.vecdot:
            return NotImplemented
        return _on_device(ufunc)(*arguments, **options)

    def __array_function__(self, function, types, arguments, options):
        if function.__name__ not in [*_FUNCTIONS.split(), "fftn", "ifftn"]:
            return NotImplemented
        if function is np.interp and not arguments[0]._values.flags.c_contiguous:
            raise NotImplementedError("CuPy interpolates only at contiguous points.")
        return _on_device(function)(*arguments, **options)

    def __getitem__(self, index):
        return _outer(self._values[_index(index)])

    def __setitem__(self, index, value):
        self._values[_index(index)] = _inner(value)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[index, ...] for index in range(len(self)))

    __bool__, __float__, __int__ = map(_waiting, (bool, float, int))
    item, tolist = _waiting(np.ndarray.item), _waiting(np.ndarray.tolist)


def _index(index):
    parts = index if isinstance(index, tuple) else (index,)
    traffic["waits"] += any(isinstance(part, ndarray) and part.dtype == bool for part in parts)
    return _inner(index)


def _operators(kind, wrap):
    for name in _ARITHMETIC.split():
        plain, in_place = (getattr(operator, f"__{i}{name}__") for i in ("", "i"))
        setattr(kind, f"__{name}__", wrap(plain))
        setattr(kind, f"__i{name}__", wrap(in_place))
        setattr(kind, f"__r{name}__", wrap(lambda a, b, plain=plain: plain(b, a)))
    for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert"):
        setattr(kind, f"__{name}__", wrap(getattr(operator, f"__{name}__")))


class _Traced:
    """What a fused kernel sees: no shape, no methods and no truth."""

    __array_ufunc__ = None

    def __init__(self, value):
        self._value = value

    def __bool__(self):
        raise TypeError("A fused kernel cannot branch on a value.")

    def __setitem__(self, index, value):
        assert index is ...
        self._value[...] = _untraced(value)


def _untraced(value):
    if isinstance(value, tuple):
        return tuple(map(_untraced, value))
    return value._value if isinstance(value, _Traced) else value


def _traceable(function):
    def call(*arguments, **options):
        result = function(*_untraced(arguments), **options)
        return _Traced(result) if any(isinstance(a, _Traced) for a in arguments) else result

    return call


_operators(ndarray, _on_device)
_operators(_Traced, _traceable)


def _fuse(*, kernel_name):
    def call(function, *arguments):
        _inner(arguments)
        return _untraced(function(*(a if a is None else _Traced(a) for a in arguments)))

    return lambda function: partial(call, function)


def _asarray(values, dtype=None):
    if isinstance(values, ndarray):
        return ndarray(np.asarray(values._values, dtype))
    copied = np.array(values, dtype)
    traffic["to_device"] += copied.nbytes
    return ndarray(copied)


def _generator(seed):
    return SimpleNamespace(standard_normal=_on_device(np.random.default_rng(seed).standard_normal))


class _Sparse:
    def __init__(self, matrix):
        self._matrix = matrix

    def __matmul__(self, vector):
        return _on_device(self._matrix.dot)(vector)


def _module(name, source=None, names="", **members):
    module = ModuleType(name)
    vars(module).update({n: _on_device(getattr(source, n)) for n in names.split()}, **members)
    return module


def modules():
    """For sys.modules."""
    ufuncs = inspect.getmembers(np, lambda one: isinstance(one, np.ufunc) and not one.signature)
    elementwise = [*ufuncs, *((name, getattr(np, name)) for name in ("where", "clip", "real"))]
    cupy = _module(
        "cupy",
        np,
        f"{_MAKERS} ix_",
        **{name: _traceable(_on_device(function)) for name, function in elementwise},
        ndarray=ndarray,
        asarray=_asarray,
        fuse=_fuse,
        is_available=lambda: True,
        random=SimpleNamespace(Generator=_generator, Philox4x3210=lambda seed: seed),
        linalg=_module("cupy.linalg", np.linalg, "cholesky"),
        cuda=SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (8e9, 8e9))),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    )
    made = [
        cupy,
        _module("cupyx.scipy.fft", scipy.fft, "rfftn irfftn"),
        _module("cupyx.scipy.linalg", scipy.linalg, "solve_triangular"),
        _module("cupyx.scipy.ndimage", scipy.ndimage, "uniform_filter maximum_filter"),
        _module("cupyx.scipy.special", scipy.special, "gammaln logsumexp xlogy"),
        _module("cupyx.scipy.sparse", csr_matrix=_Sparse),
    ]
    return {module.__name__: module for module in made}
