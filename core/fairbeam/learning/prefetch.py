"""A hint to the CPU, for numba kernels that read rows at random."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring the beginning of `array[row]` into the cache, and do not wait for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(builder.extract_value(rows.strides, 0), arguments[1])
        address = cgutils.pointer_add(builder, rows.data, offset, cgutils.voidptr_t)
        flag = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, flag(0), flag(3), flag(1)])  # to read, into all caches, data

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
