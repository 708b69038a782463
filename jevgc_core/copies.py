"""How objects that hold locks and connections are copied and pickled, as job runners do to whatever a task uses."""

import inspect
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T", bound="Copyable")


class Copyable:
    """A copy shares the original's state. A pickle holds only the arguments from which to make another."""

    _given: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls: type[T], *arguments: Any, **options: Any) -> T:
        self = super().__new__(cls)
        self._given = arguments, options
        return self

    def __copy__(self: T) -> T:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self: T, memo: dict[int, Any]) -> T:
        return self.__copy__()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._arguments()), ()

    def _arguments(self) -> dict[str, Any]:
        """Give the arguments by name. An adapter passes on the collector that it uses, even if it made that itself."""
        arguments, options = self._given
        named = dict(inspect.signature(type(self).__init__).bind(self, *arguments, **options).arguments)
        del named["self"]
        return named | {"gc": vars(self)["gc"]} if "gc" in vars(self) else named
