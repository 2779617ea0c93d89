"""The base of the views of layers and optimizers."""

from typing import Any, ClassVar


class View:
    """Passes on whatever a subclass does not define."""

    _base: ClassVar[type]  # our class, from which the viewed object's derives

    @classmethod
    def inherits(cls, value: object, *methods: str) -> bool:
        """Whether the source's own class has left these methods as they were."""
        return all(getattr(type(value), name) is getattr(cls._base, name) for name in methods)

    def __init__(self, viewed: Any) -> None:
        object.__setattr__(self, "_viewed", viewed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._viewed, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._viewed, name, value)

    def __getitem__(self, index: Any) -> Any:
        return self._viewed[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._viewed[index] = value
