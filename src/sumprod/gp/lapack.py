"""Triangular algebra in place and without the GIL, which SciPy's own wrappers hold.

A matrix is the first columns of a C-ordered array, whose rows may be longer. Only its lower
triangle counts; Fortran sees that as an upper one.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from sumprod.arrays import FloatArray

_SMALL = 64  # Above it, halving by matrix products is quicker than LAPACK's own blocking.
_PANEL = 16  # reflectors that a QR update applies together


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = "blas" if name in ("dtrmm", "dtrsm", "dtrsv") else "lapack"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, *arguments: Any) -> None:
    """Pass everything by reference, and follow each matrix with the length of its rows."""
    pointers: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            pointers.append(argument.ctypes.data)
            if argument.ndim == 2:
                pointers.append(ctypes.byref(ctypes.c_int(argument.strides[0] // 8)))
        elif isinstance(argument, bytes):
            pointers.append(argument)
        else:
            kind = ctypes.c_double if isinstance(argument, float) else ctypes.c_int
            pointers.append(ctypes.byref(kind(argument)))
    _routine(name, len(pointers))(*pointers)


def _checked(name: str, *arguments: Any) -> None:
    status = np.zeros(1, np.intc)
    _call(name, *arguments, status)
    if status[0]:
        raise np.linalg.LinAlgError(f"{name} failed with status {status[0]}")


def factorise(matrix: FloatArray) -> None:
    """Replace A with the L of A = L Lᵀ."""
    _checked("dpotrf", b"U", len(matrix), matrix)


def invert(factor: FloatArray) -> None:
    """Replace L with L⁻¹."""
    size, half = len(factor), len(factor) // 2
    if size <= _SMALL:
        _checked("dtrtri", b"U", b"N", size, factor)
        return
    first, corner, last = factor[:half], factor[half:], factor[half:, half:]
    invert(first)
    invert(last)
    _call("dtrmm", b"L", b"U", b"N", b"N", half, size - half, -1.0, first, corner)
    _call("dtrmm", b"R", b"U", b"N", b"N", half, size - half, 1.0, last, corner)


def square(inverse: FloatArray) -> None:
    """Replace L⁻¹ with the lower triangle of A⁻¹ = L⁻ᵀ L⁻¹."""
    _checked("dlauum", b"U", len(inverse), inverse)


def whiten(factor: FloatArray, rows: FloatArray) -> None:
    """Replace each row k with L⁻¹ k."""
    _call("dtrsm", b"L", b"U", b"T", b"N", len(factor), len(rows), 1.0, factor, rows)


def whitened(factor: FloatArray, vector: FloatArray) -> FloatArray:
    """Return L⁻¹ v."""
    result = np.array(vector, float)
    _call("dtrsv", b"U", b"T", b"N", len(factor), factor, result, 1)
    return result


def without_first(factor: FloatArray, count: int) -> FloatArray:
    """Return the factor of A less its first rows and columns: `count` rank-1 updates at once."""
    size = len(factor) - count
    rest = factor[count:, count : count + size].copy()
    panel = min(_PANEL, size)
    removed, reflectors = factor[count:, :count].copy(), np.empty((size, panel))
    _checked("dtpqrt", count, size, 0, panel, rest, removed, reflectors, np.empty(panel * size))
    rest *= np.sign(rest.diagonal())
    return rest
