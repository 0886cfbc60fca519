from collections import OrderedDict, namedtuple
from collections.abc import Mapping
from types import MappingProxyType

from hfbridge.support.trees import PLAIN, instances, leaves, map_leaves

Pair = namedtuple("Pair", "a b")


class Items(list):
    pass


TREE = OrderedDict(pair=Pair(1, Items([2])), fixed=MappingProxyType({"x": (3,)}))
EVERY = instances(Mapping, list, tuple)


def test_branches_come_back_plain_or_with_their_class():
    for typed, outer, inner in ((False, dict, list), (True, OrderedDict, Items)):
        found = map_leaves(str, TREE, EVERY, typed)
        assert found == {"pair": ("1", ["2"]), "fixed": {"x": ("3",)}}
        types = [type(x) for x in (found, found["pair"], found["pair"].b, found["fixed"])]
        assert types == [outer, Pair, inner, dict]
    assert TREE["pair"] == (1, [2])


def test_what_is_not_entered_is_a_leaf():
    assert leaves([TREE, ({"a": Pair(1, 2)},)], PLAIN) == [TREE, Pair(1, 2)]
    assert leaves(TREE, instances(Mapping, tuple)) == [1, [2], 3]
    assert leaves(TREE, instances(Mapping, tuple, but=lambda kind: kind is Pair)) == [(1, [2]), 3]
