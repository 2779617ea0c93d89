"""The stand-in for a name of Paddle's that we lack."""

from typing import Any, NoReturn


class missing:
    """Stands for something that we lack, and raises NotImplementedError when that is used.

    It can be imported, passed on, and named in ``isinstance`` or as a base class. The first
    ``waits`` calls in a row give another stand-in, so that a decorator does not fail the import.
    """

    def __init__(self, name: str, waits: int = 0) -> None:
        vars(self).update(_name=name, _waits=waits)

    def _fail(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(f"paddle_compat lacks {self._name}, which this ported code uses")

    __bool__ = __iter__ = __len__ = __str__ = _fail
    __getitem__ = __setattr__ = __enter__ = __exit__ = __array__ = _fail
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        """`typing` compares the parts of an annotation, which must not fail the import."""
        if not (isinstance(other, (type, missing)) or type(other).__module__ == "typing"):
            self._fail()
        return self is other

    def __or__(self, other: object) -> "missing":
        return self

    __ror__ = __or__

    def __call__(self, *arguments: Any, **keywords: Any) -> "missing":
        if not self._waits:
            self._fail()
        return missing(self._name, self._waits - 1)

    def __getattr__(self, name: str) -> "missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return missing(f"{self._name}.{name}")

    def __repr__(self) -> str:
        return f"missing({self._name!r})"

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        members = {"__new__": self._fail, "apply": self._fail}  # a PyLayer is used through `apply`
        return (type(self._name.rpartition(".")[2], (), members),)
