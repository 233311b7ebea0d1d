"""The processor's vector registers as values in Numba code, which has no type for them.

A value has `LANES` float32 or int32 lanes, and LLVM spreads it over several registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

# Numba's own list, which leaves out what NUMBA_ENABLE_AVX=0 turns off. LLVM aborts the process on
# an instruction that it was told not to use.
_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
# The kernel's six running sums must fit in the registers: 24 of AVX-512's 32, 12 of AVX2's 16.
LANES = 64 if "+avx512f" in _FEATURES else 16
MULTIPLIES_BYTES = "+avx512vnni" in _FEATURES and not config.DISABLE_JIT

_Typed = tuple[Any, Callable[..., Any]]  # An intrinsic's signature, and what writes its code.
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"{LANES} × {dtype}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


@intrinsic
def load(_: Any, array: Any, start: Any) -> _Typed:
    """From a contiguous array, whose bounds are not checked. `start` counts in the flat array."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _Lanes(array.dtype)(array, types.intp), write


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> _Typed:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, _Lanes(array.dtype)), write


@intrinsic
def repeated(_: Any, number: Any) -> _Typed:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.VectorType(values[0].type, LANES)(ir.Undefined)
        return _shuffled(builder, [0] * LANES, builder.insert_element(blank, values[0], _INDEX(0)))

    return _Lanes(number)(number), write


@intrinsic
def add(_: Any, a: Any, b: Any) -> _Typed:
    return a(a, a), lambda context, builder, signature, values: builder.fadd(*values)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any) -> _Typed:
    """a · b + total. An int32 lane holds four bytes, unsigned in `a` and signed in `b`."""

    def floats(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f32", values[0].type, values)

    def packed_bytes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = []
        for start in range(0, LANES, 16):  # The instruction takes one register at a time.
            a, b, total = (_shuffled(builder, range(start, start + 16), v) for v in values)
            parts.append(_call(builder, "llvm.x86.avx512.vpdpbusd.512", a.type, [total, a, b]))
        halves = (
            _shuffled(builder, range(32), *parts[:2]),
            _shuffled(builder, range(32), *parts[2:]),
        )
        return _shuffled(builder, range(LANES), *halves)

    return a(a, a, a), floats if a.dtype == types.float32 else packed_bytes


@intrinsic
def as_floats(_: Any, lanes: Any) -> _Typed:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = context.get_value_type(signature.return_type)
        return values[0] if lanes.dtype == types.float32 else builder.sitofp(values[0], floats)

    return _Lanes(types.float32)(lanes), write


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> _Typed:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(a, a, then, then), write


@intrinsic
def least(_: Any, lanes: Any) -> _Typed:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fmin.v{LANES}f32"
        return _call(builder, name, ir.FloatType(), values, fastmath=["nnan", "nsz"])

    return types.float32(lanes), write


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(_Lanes(kind.dtype)).as_pointer())


def _shuffled(builder: Any, lanes: Any, first: Any, second: Any = None) -> Any:
    """These lanes of the two values laid end to end."""
    mask = ir.VectorType(_INDEX, len(lanes))(list(lanes))
    return builder.shuffle_vector(first, second or first, mask)


def _call(builder: Any, name: str, result: Any, values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, **flags)
