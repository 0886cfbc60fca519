"""Mapping over a tree: values inside mappings, tuples and lists, to any depth."""

import copy
from collections.abc import Callable, Mapping, MutableMapping
from functools import lru_cache
from typing import Any

Enters = Callable[[type], bool]  # whether a value of this type is a branch, and not a leaf
PLAIN: Enters = {dict, list, tuple}.__contains__  # their subclasses are leaves


def instances(*kinds: type, but: Enters = lambda _: False) -> Enters:
    """Enter these types and their subclasses. Answers are kept, as asking `Mapping` is slow."""
    return lru_cache(lambda kind: issubclass(kind, kinds) and not but(kind))


def map_leaves(f: Callable[[Any], object], tree: Any, enters: Enters, typed: bool = False) -> Any:
    """The tree with `f` of each leaf.

    Branches come back as dicts, lists, tuples and named tuples. If `typed`, other sequences and
    mutable mappings keep their class too.

    >>> map_leaves(str, {"a": [1, (2,)]}, PLAIN), map_leaves(len, {"a": [1, 2]}, instances(dict))
    ({'a': ['1', ('2',)]}, {'a': 2})
    """
    if not enters(kind := type(tree)):
        return f(tree)
    if kind is dict or (kind is not list and isinstance(tree, Mapping)):
        found = {name: map_leaves(f, inner, enters, typed) for name, inner in tree.items()}
        if not typed or kind is dict or not isinstance(tree, MutableMapping):
            return found
        (result := copy.copy(tree)).update(found)
        return result
    items = [map_leaves(f, inner, enters, typed) for inner in tree]
    if hasattr(tree, "_fields"):
        return kind(*items)
    return kind(items) if typed else tuple(items) if isinstance(tree, tuple) else items


def leaves(tree: object, enters: Enters) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree, enters)
    return found
