"""Builds a function with `llvmlite.ir`, has graver compile it, and calls it.

LD_LIBRARY_PATH=PREFIX/lib python3 sum_of_squares.py 1000
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

from llvmlite import ir  # type: ignore[import-untyped]


class ErrorDetails(ctypes.Structure):
    """The first fields of `graver_error_details`."""

    _fields_ = [("kind", c_int), ("message", c_char_p), ("text", c_char_p)]


graver = ctypes.CDLL("libgraver.so.0")
graver.graver_options_new.restype = c_void_p
graver.graver_error_inspect.restype = POINTER(ErrorDetails)


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns an error, and raises that."""
    function = graver[f"graver_{name}"]
    function.restype = c_void_p
    error = c_void_p(function(*arguments))
    if error:
        text = graver.graver_error_inspect(error).contents.text.decode()
        graver.graver_error_free(error)
        raise RuntimeError(text)


def build() -> str:
    """The IR of a function that sums the squares from 1 to its argument."""
    i64 = ir.IntType(64)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(i64, [i64]), "sum_of_squares")
    entry, loop, done = (function.append_basic_block() for _ in range(3))
    b = ir.IRBuilder(entry)
    b.branch(loop)

    b.position_at_end(loop)
    index, total = b.phi(i64), b.phi(i64)
    next_total = b.add(total, b.mul(index, index))
    for phi, value in [(index, b.add(index, i64(1))), (total, next_total)]:
        phi.add_incoming(i64(0), entry)
        phi.add_incoming(value, loop)
    b.cbranch(b.icmp_signed("<", index, function.args[0]), loop, done)

    b.position_at_end(done)
    b.ret(next_total)
    return str(module)


def main() -> None:
    text = build().encode()
    options = c_void_p(graver.graver_options_new())
    module, jit, code, address = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    call("module_parse", b"squares.ll", text, c_size_t(len(text)), byref(module))
    call("jit_new", options, None, None, byref(jit))
    call("jit_add", jit, module, byref(code))
    call("code_lookup", code, b"sum_of_squares", byref(address))

    sum_of_squares = ctypes.cast(address, ctypes.CFUNCTYPE(c_int64, c_int64))
    print(sum_of_squares(int(sys.argv[1])))

    graver.graver_code_free(code)
    graver.graver_jit_free(jit)
    graver.graver_module_free(module)
    graver.graver_options_free(options)


if __name__ == "__main__":
    main()
