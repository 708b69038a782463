"""Knowing an object by the names of its classes, so that no provider's package has to be imported."""


def class_names(value: object) -> set[str]:
    """Name the object's class and all of its bases."""
    return {base.__name__ for base in type(value).__mro__}
