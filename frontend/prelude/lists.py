"""The lists of a kernel's thread. `frontend/lowering/lists.h` says how they are held."""

from dataclasses import dataclass

import numpy as np

import cudapy as cp


def position_in(items, index):
    if not isinstance(index, int):
        cp._refuse("a list index must be an integer; convert it with int()")
    return range(len(items))[index]


def clamped(items, index):
    return min(max(index + len(items) if index < 0 else index, 0), len(items))


def counting(start, stop, step=1):
    """Unrolled where it can be, so that the items keep their own types."""
    numbers = range(start, stop, step)
    return cp.unroll(numbers) if cp._is_constant(numbers) else numbers


def require_list(other):
    """A list from outside is a tuple by now."""
    if not cp._is_list(other) and not isinstance(other, tuple):
        cp._refuse("a list goes only with another list here; convert one side with list() or np.array()")


def precedes(left, right, if_equal):
    require_list(right)
    for a, b in zip(left, right, strict=False):
        if a != b:
            return a < b
    return len(left) < len(right) + if_equal


@dataclass
class List:
    _items: object

    def __len__(self):
        return cp._list_length(self)

    def __getitem__(self, index):
        if not isinstance(index, slice):
            return cp._list_item(self, position_in(self, index))
        if cp._is_constant(index) and cp._is_constant(len(self)):
            return list(tuple(self)[index])
        part = self.copy()
        part.clear()
        for position in range(len(self))[index]:
            part.append(cp._list_item(self, position))
        return part

    def __setitem__(self, index, item):
        if not isinstance(index, slice):
            cp._list_set(self, position_in(self, index), item)
            return
        positions, items = range(len(self))[index], list(item)
        if len(positions) == len(items):
            for i in counting(0, len(items)):
                cp._list_set(self, positions[i], items[i])
        elif index.step is None or index.step == 1:
            first = clamped(self, 0 if index.start is None else index.start)
            items += self[first + len(positions) :]
            cp._list_shorten(self, first)
            self.extend(items)
        else:
            raise ValueError("a slice with a step needs as many items as it has")

    def __delitem__(self, index):
        if isinstance(index, slice):
            gone = range(len(self))[index]
            self[:] = [self[i] for i in counting(0, len(self)) if i not in gone]
        else:
            self.pop(index)

    def __eq__(self, other):
        if other is None:
            return False
        if not cp._is_list(other) and not cp._is_frozen_list(other):
            cp._refuse("a list is compared only with another list here; convert the other side with list()")
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=False))

    def __lt__(self, other):
        return precedes(self, other, if_equal=False)

    def __le__(self, other):
        return precedes(self, other, if_equal=True)

    def __add__(self, other):
        require_list(other)
        return self.copy().__iadd__(other)

    def __radd__(self, other):
        require_list(other)
        return list(other).__iadd__(self)

    def __iadd__(self, other):
        self.extend(other)
        return self

    def __mul__(self, times):
        if not isinstance(times, int):
            cp._refuse("a list is repeated by an integer; for arithmetic, convert it with np.array()")
        if cp._is_constant(times) and cp._is_constant(len(self)):
            return list(tuple(self) * times)
        return [item for _ in range(times) for item in self]

    def __rmul__(self, times):
        return self * times

    def __imul__(self, times):
        repeated = self * times
        self.clear()
        return self.__iadd__(repeated)

    def append(self, item):
        cp._list_append(self, item)

    def extend(self, items):
        cp._list_extend(self, items)

    def insert(self, index, item):
        position = clamped(self, index)
        self.append(item)
        for i in counting(len(self) - 1, position, -1):
            cp._list_set(self, i, cp._list_item(self, i - 1))
        cp._list_set(self, position, item)

    def pop(self, index=-1):
        if len(self) == 0:
            raise IndexError("pop from empty list")
        position = position_in(self, index)
        item = cp._list_item(self, position)
        if index != -1:
            for i in counting(position + 1, len(self)):
                cp._list_set(self, i - 1, cp._list_item(self, i))
        cp._list_shorten(self, len(self) - 1)
        return item

    # A `deque` is a list too.
    def popleft(self):
        return self.pop(0)

    def appendleft(self, item):
        self.insert(0, item)

    def remove(self, item):
        self.pop(self.index(item))

    def clear(self):
        cp._list_shorten(self, 0)

    def copy(self):
        return list(self)

    def index(self, wanted):
        for i, item in enumerate(self):
            if item == wanted:
                return i
        raise ValueError("the value is not in the list")

    def count(self, wanted):
        return sum(int(item == wanted) for item in self)

    def reverse(self):
        for i in counting(0, len(self) // 2):
            self[i], self[-1 - i] = self[-1 - i], self[i]

    def sort(self, *, key=None, reverse=False):
        # Reversing before and after keeps equal items in their order.
        if reverse:
            self.reverse()
        if cp._list_is_short(self):
            pairs = tuple((item,) if key is None else (key(item), item) for item in self)
            for i, pair in enumerate(cp._sort_pairs(pairs)):
                cp._list_set(self, i, pair[-1])
        else:
            sort_by_insertion(self, (lambda item: item) if key is None else key)
        if reverse:
            self.reverse()


def rows_of(items, room):
    """An array of the tuples or arrays in a list whose length varies."""
    if len(items) == 0:
        raise ValueError("an empty list of rows cannot become an array in a kernel; test its length first")
    first = np.asarray(items[0])
    rows = np.empty((room, *first.shape), first.dtype)[: len(items)]
    for i, item in enumerate(items):
        rows[i] = item
    return np.broadcast_to(rows, rows.shape)


def sort_by_insertion(items, key):
    for i in range(1, len(items)):
        item = cp._list_item(items, i)
        rank = key(item)
        while i > 0 and rank < key(cp._list_item(items, i - 1)):
            cp._list_set(items, i, cp._list_item(items, i - 1))
            i -= 1
        cp._list_set(items, i, item)


def sorted(iterable, /, *, key=None, reverse=False):
    items = list(iterable)
    if cp._is_list(items):
        items.sort(key=key, reverse=reverse)
        return items
    # In a jit function it is an array.
    if key is not None:
        cp._refuse("sorted() takes no key in a jit function; use np.argsort() on the keys")
    items.sort()
    if reverse:
        for i in range(len(items) // 2):
            items[i], items[-1 - i] = items[-1 - i], items[i]
    return items
