"""The standard library's iterators, and its functions that take any iterable."""

import operator
from dataclasses import dataclass

import cudapy as cp
from cudapy import _python as python


@python.offers("cudapy._made_by")
def made_by(factory):
    """The default of a dataclass's field."""
    return factory(0) if factory is int or factory is float or factory is complex else factory()


@python.offers("builtins.iter")
def iter(iterable):
    return (item for item in iterable)


@python.offers("builtins.next")
def next(iterator, *default):
    for item in iterator:
        return item
    if not default:
        raise StopIteration
    return default[0]


@python.offers("builtins.filter")
def filter(function, iterable):
    return (item for item in iterable if (item if function is None else function(item)))


def enumerate_lazily(iterable, count):
    for item in iterable:
        yield count, item
        count += 1


def zip_lazily(parts, leader, strict):
    """The part at `leader` is a generator, and the others are read by position."""
    before, after = parts[:leader], parts[leader + 1 :]
    count = 0
    if not strict and any(len(part) == 0 for part in before):
        return
    for item in parts[leader]:
        if any(count >= len(part) for part in before + after):
            if strict:
                raise ValueError("zip() arguments have different lengths")
            return
        yield (
            *(cp._item_at(part, count) for part in before),
            item,
            *(cp._item_at(part, count) for part in after),
        )
        count += 1
        if not strict and any(count >= len(part) for part in before):
            return
    if strict and any(count != len(part) for part in before + after):
        raise ValueError("zip() arguments have different lengths")


@dataclass
class Cursor:
    """See `frontend/lowering/cursors.h`."""

    _place: object

    def __iter__(self):
        while (found := cp._advance(self)) is not None:
            yield found[0]


def cursor(iterable):
    return Cursor(cp._first_place(iterable))


def zip_in_steps(parts, strict):
    return zip_cursors(tuple(cursor(part) for part in parts), strict)


def zip_cursors(cursors, strict):
    while True:
        items = ()
        for each in cursors:
            found = cp._advance(each)
            if found is None:
                if strict and (items or any(cp._advance(other) is not None for other in cursors[1:])):
                    raise ValueError("zip() arguments have different lengths")
                return
            items += found
        yield items


@python.offers("functools.reduce")
def reduce(function, iterable, *initial):
    held = initial if initial else None
    for item in iterable:
        held = (item if held is None else function(held[0], item),)
    if held is None:
        raise TypeError("reduce() of an empty iterable with no initial value")
    return held[0]


@python.offers("itertools.accumulate")
def accumulate(iterable, func=None, *, initial=None):
    total = initial
    if initial is not None:
        yield initial
    for item in iterable:
        total = item if total is None else (operator.add if func is None else func)(total, item)
        yield total


@python.offers("itertools.chain")
def chain(*iterables):
    """Each has a `yield from` of its own, so that they may differ in type when they are read in steps."""
    if len(iterables) == 1:
        yield from iterables[0]
    elif iterables:
        yield from chain(*iterables[: len(iterables) // 2])
        yield from chain(*iterables[len(iterables) // 2 :])


@python.offers("itertools.chain.from_iterable")
def chain_of(iterables):
    return (item for iterable in iterables for item in iterable)


@python.offers("itertools.count")
def count(start=0, step=1):
    while True:
        yield start
        start = start + step


@python.offers("itertools.repeat")
def repeat(object, times=None):
    return (object for _ in (count() if times is None else range(times)))


@python.offers("itertools.islice")
def islice(iterable, *bounds):
    start, stop, step = (None, bounds[0], None) if len(bounds) == 1 else (*bounds, None)[:3]
    start, step = 0 if start is None else start, 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("islice() takes no negative bounds, and a step of 1 or more")
    return (
        item
        for i, item in zip(positions(stop), iterable, strict=False)
        if i >= start and (i - start) % step == 0
    )


def positions(stop):
    return range(2**63 - 1 if stop is None else stop)


@python.offers("itertools.pairwise")
def pairwise(iterable):
    earlier = None
    for item in iterable:
        if earlier is not None:
            yield earlier[0], item
        earlier = (item,)


@python.offers("itertools.starmap")
def starmap(function, iterable):
    return (function(*items) for items in iterable)


@python.offers("itertools.takewhile")
def takewhile(predicate, iterable):
    for item in iterable:
        if not predicate(item):
            return
        yield item


@python.offers("itertools.dropwhile")
def dropwhile(predicate, iterable):
    is_dropping = True
    for item in iterable:
        is_dropping = is_dropping and bool(predicate(item))
        if not is_dropping:
            yield item


@python.offers("itertools.filterfalse")
def filterfalse(function, iterable):
    return (item for item in iterable if not (item if function is None else function(item)))


@python.offers("itertools.compress")
def compress(data, selectors):
    return (item for item, is_wanted in zip(data, selectors, strict=False) if is_wanted)


@python.offers("itertools.cycle")
def cycle(iterable):
    items = []
    for item in iterable:
        items.append(item)
        yield item
    while items:
        yield from items


@python.offers("itertools.zip_longest")
def zip_longest(*iterables, fillvalue=None):
    cursors = tuple(cursor(each) for each in iterables)
    while True:
        found = tuple(cp._advance(each) for each in cursors)
        if all(each is None for each in found):
            return
        yield tuple(fillvalue if each is None else each[0] for each in found)


@python.offers("cudapy._pool")
def pool(iterable):
    """As in Python, later changes to it do not show."""
    return iterable if isinstance(iterable, range) else tuple(iterable)


def rising(items, count, first, gap):
    """Tuples of `count` items from `first` on, each at least `gap` places past the one before."""
    if count == 0:
        yield ()
    else:
        for i in range(first, len(items)):
            for rest in rising(items, count - 1, i + gap, gap):
                yield (items[i], *rest)


def known_count(r):
    if not cp._is_constant(r) or r < 0:
        cp._refuse("the length of these tuples must be known at compile time, and not be negative")
    return r


@python.offers("itertools.combinations")
def combinations(iterable, r):
    return rising(pool(iterable), known_count(r), 0, 1)


@python.offers("itertools.combinations_with_replacement")
def combinations_with_replacement(iterable, r):
    return rising(pool(iterable), known_count(r), 0, 0)


def arranged(items, count, taken):
    if len(taken) == count:
        yield tuple(items[i] for i in taken)
    else:
        for i in range(len(items)):
            if i not in taken:
                yield from arranged(items, count, (*taken, i))


@python.offers("itertools.permutations")
def permutations(iterable, r=None):
    items = pool(iterable)
    return arranged(items, known_count(len(items) if r is None else r), ())


@python.offers("operator.itemgetter")
def itemgetter(*indices):
    return lambda items: items[indices[0]] if len(indices) == 1 else tuple(items[index] for index in indices)


@python.offers("operator.attrgetter")
def attrgetter(name):
    return lambda owner: getattr(owner, name)


@python.offers("_tuple.index")
def index(items, wanted):
    for i, item in enumerate(items):
        if item == wanted:
            return i
    raise ValueError("the value is not in the tuple")


@python.offers("_tuple.count")
def count_of(items, wanted):
    return sum(int(item == wanted) for item in items)
