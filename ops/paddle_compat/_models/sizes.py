"""Arithmetic on Sizes that every way to run a module can follow.

`min`, `max` and `if` would fix one outcome in a trace, and ONNX divides negative sizes as C does.
So these use only +, -, *, %, and // where it has nothing negative to round. (`abs` would do for
the first three, but torch.export's solver fails on the guards that it leads to.)
"""

from typing import cast

from paddle_compat._models.values import Array, Item, Size, Value, as_proxy, is_dynamic

_NEVER_NEGATIVE = "never_negative"
_BEYOND = 2**40  # larger than any size
_LIFT = 2**24  # added to a quotient so that what is rounded is never negative


def equals(size: Item, number: int) -> bool:
    """Whether loading can tell that it is this number."""
    return not is_dynamic(size) and size == number


def is_count(size: Item) -> bool:
    """Whether loading can tell that it is never negative."""
    return bool(as_proxy(size).node.meta.get(_NEVER_NEGATIVE) if is_dynamic(size) else size >= 0)


def _count_if(condition: bool, size: Size) -> Size:
    """Returns `size`, marked as never negative if `condition` holds."""
    if condition and is_dynamic(size):
        as_proxy(size).node.meta[_NEVER_NEGATIVE] = True
    return size


def shape_of(x: Value) -> list[Size]:
    return [_count_if(True, x.size(axis)) for axis in range(x.rank)]


def length_of(array: Array) -> Size:
    return _count_if(
        True, cast(Size, array.tracer.create_proxy("call_function", len, (array,), {}))
    )


def add(a: Size, b: Size) -> Size:
    if equals(a, 0) or equals(b, 0):
        return b if equals(a, 0) else a
    return _count_if(is_count(a) and is_count(b), a + b)


def multiply(a: Size, b: Size) -> Size:
    if equals(a, 1) or equals(b, 1):
        return b if equals(a, 1) else a
    return _count_if(is_count(a) and is_count(b), a * b)


def subtract(a: Size, b: Size) -> Size:
    return a if equals(b, 0) else a - b


def product(sizes: list[Size]) -> Size:
    result = 1
    for size in sizes:
        result = multiply(result, size)
    return result


def is_negative(size: Size) -> Size:
    """1 if it is negative, and else 0."""
    if not is_dynamic(size) or is_count(size):
        return int(not is_count(size))
    return 1 - (size + _BEYOND) // _BEYOND


def _where(flag: Size, a: Size, b: Size) -> Size:
    if not is_dynamic(flag):
        return a if flag else b
    return add(b, flag * subtract(a, b))


def maximum(a: Size, b: Size) -> Size:
    return _count_if(is_count(a) or is_count(b), _where(is_negative(subtract(a, b)), b, a))


def minimum(a: Size, b: Size) -> Size:
    return _count_if(is_count(a) and is_count(b), _where(is_negative(subtract(a, b)), a, b))


def remainder(a: Size, b: Size) -> Size:
    return _count_if(is_count(b), a % b)


def floor_divide(a: Size, b: Size) -> Size:
    """`b` is never negative, here and below."""
    if equals(b, 1):
        return a
    if is_count(a):
        return _count_if(True, a // b)
    return (a + b * _LIFT) // b - _LIFT


def ceil_divide(a: Size, b: Size) -> Size:
    return floor_divide(add(a, subtract(b, 1)), b)


def trunc_divide(a: Size, b: Size) -> Size:
    if is_count(a) or equals(b, 1):
        return floor_divide(a, b)
    return _where(is_negative(a), ceil_divide(a, b), floor_divide(a, b))
