"""Sets, dicts that change, and bytes. Each keeps lists or tuples, and searches them from the start."""

from dataclasses import dataclass

import cudapy as cp
from cudapy import _python as python


def position_of(items, wanted):
    for i, item in enumerate(items):
        if item == wanted:
            return i
    return -1


def refuse_text():
    cp._refuse("a kernel cannot write this container as text; use a list of its items")


@dataclass
class Set:
    """The items of a captured set are a tuple, in Python's order."""

    _items: object

    def __len__(self):
        return len(self._items)

    def __contains__(self, item):
        return item in self._items

    def __iter__(self):
        if not isinstance(self._items, tuple):
            cp._refuse("a set that a thread makes has no order; go over sorted() of it")
        return self._items

    def __repr__(self):
        refuse_text()

    def __eq__(self, other):
        return isinstance(other, Set) and len(self) == len(other) and self <= other

    def __le__(self, other):
        return all(item in other for item in self._items)

    def __lt__(self, other):
        return len(self) < len(other) and self <= other

    def __or__(self, other):
        return self.copy().__ior__(other)

    def __and__(self, other):
        return Set([item for item in self._items if item in other])

    def __sub__(self, other):
        return Set([item for item in self._items if item not in other])

    def __xor__(self, other):
        return (self - other) | (other - self)

    def __ior__(self, other):
        self.update(other)
        return self

    def __iand__(self, other):
        return self.__isub__(self - other)

    def __isub__(self, other):
        for item in list(in_any_order(other)):
            self.discard(item)
        return self

    def __ixor__(self, other):
        new = other - self
        return self.__isub__(other).__ior__(new)

    def add(self, item):
        if item not in self:
            self._items.append(item)

    def update(self, iterable):
        for item in in_any_order(iterable):
            self.add(item)

    def discard(self, item):
        if (position := position_of(self._items, item)) >= 0:
            self._items.pop(position)

    def remove(self, item):
        if item not in self:
            raise KeyError("the item is not in the set")
        self.discard(item)

    def clear(self):
        self._items.clear()

    def copy(self):
        return Set(list(self._items))

    def union(self, other):
        return self | other

    def intersection(self, other):
        return self & new_set(other)

    def difference(self, other):
        return self - new_set(other)

    def issubset(self, other):
        return self <= new_set(other)

    def isdisjoint(self, other):
        return not any(item in self for item in in_any_order(other))


def in_any_order(iterable):
    return iterable._items if isinstance(iterable, Set) else iterable


@python.offers("builtins.set")
def new_set(iterable=()):
    made = Set([])
    if not cp._is_list(made._items):
        cp._refuse("a jit function cannot make a set; use np.unique(), or an array of bools")
    made.update(iterable)
    return made


@python.offers("cudapy._captured_set")
def captured_set(items):
    return Set(items)


@dataclass
class Pairs:
    """What a dict's `items()` gives."""

    _table: object

    def __len__(self):
        return len(self._table)

    def __iter__(self):
        return zip(self._table._keys, self._table._values, strict=False)

    def __repr__(self):
        refuse_text()


@dataclass
class Table:
    """A dict that is changed, or whose keys are not known. `_missing` is a `defaultdict`'s factory, or 0 in a `Counter`."""

    _keys: object
    _values: object
    _missing: object

    def __len__(self):
        return len(self._keys)

    def __contains__(self, key):
        return position_of(self._keys, key) >= 0

    def __iter__(self):
        return self._keys

    def __repr__(self):
        refuse_text()

    def __eq__(self, other):
        cp._refuse("a dict that changes cannot be compared in a kernel; compare its items")

    def __getitem__(self, key):
        if (position := position_of(self._keys, key)) >= 0:
            return self._values[position]
        if self._missing is None:
            raise KeyError("the dict has no such key")
        return 0 if isinstance(self._missing, int) else self.setdefault(key, cp._made_by(self._missing))

    def __setitem__(self, key, value):
        if (position := position_of(self._keys, key)) >= 0:
            self._values[position] = value
        else:
            self._keys.append(key)
            self._values.append(value)

    def __delitem__(self, key):
        if not isinstance(self._missing, int) or key in self:
            self.pop(key)

    def get(self, key, default=None):
        position = position_of(self._keys, key)
        return self._values[position] if position >= 0 else default

    def setdefault(self, key, default=None):
        if key not in self:
            self[key] = default
        return self._values[position_of(self._keys, key)]

    def pop(self, key, *default):
        if (position := position_of(self._keys, key)) >= 0:
            self._keys.pop(position)
            return self._values.pop(position)
        if not default:
            raise KeyError("the dict has no such key")
        return default[0]

    def update(self, given=(), **named):
        if not isinstance(self._missing, int):
            for key, value in pairs_of(given):
                self[key] = value
        elif isinstance(given, dict):
            for key, count in given.items():
                self[key] += count
        else:
            for key in given:
                self[key] += 1
        if named:
            self.update(named)

    def clear(self):
        self._keys.clear()
        self._values.clear()

    def copy(self):
        return Table(self._keys.copy(), self._values.copy(), self._missing)

    def keys(self):
        return self._keys

    def values(self):
        return self._values

    def items(self):
        return Pairs(self)

    def most_common(self, n=None):
        ranked = sorted(self.items(), key=lambda pair: pair[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]


def pairs_of(given):
    return given.items() if isinstance(given, dict) else given


def table(given, missing=None):
    made = Table([], [], missing)
    if not cp._is_list(made._keys):
        cp._refuse("a jit function's dict has keys that are known at compile time, and cannot be changed")
    made.update(given)
    return made


@python.offers("collections.defaultdict")
def defaultdict(factory=None, given=()):
    return table(given, factory)


@python.offers("collections.Counter")
def counter(iterable=()):
    return table(iterable, 0)


@python.offers("collections.deque")
def deque(iterable=()):
    return list(iterable)


@dataclass(frozen=True)
class Bytes:
    _codes: object

    def __len__(self):
        return len(self._codes)

    def __getitem__(self, index):
        return Bytes(self._codes[index]) if isinstance(index, slice) else self._codes[index]

    def __iter__(self):
        return self._codes

    def __contains__(self, code):
        return code in self._codes

    def __repr__(self):
        refuse_text()

    def __eq__(self, other):
        if not isinstance(other, Bytes):
            cp._refuse("bytes are compared only with bytes in a kernel; compare their items")
        return self._codes == other._codes

    def index(self, code):
        return self._codes.index(int(code))

    def find(self, code):
        return position_of(self._codes, int(code))


@python.offers("cudapy._bytes")
def new_bytes(codes):
    return Bytes(codes)


@dataclass(frozen=True)
class Binary:
    """What `bin()` gives, for the sake of `bin(x).count("1")`."""

    _number: object

    def __repr__(self):
        return f"{self._number:#b}"

    def __eq__(self, other):
        cp._refuse("a kernel cannot compare the text of bin(); compare the numbers")

    def count(self, digit):
        if digit != "1":
            cp._refuse("a kernel counts only the ones in bin(); use bit_length() and bit_count()")
        return self._number.bit_count()


@python.offers("builtins.bin")
def binary(number):
    return Binary(number + 0)
