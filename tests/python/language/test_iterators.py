"""Generator functions, and the standard library's iterators."""

import bisect
import enum
import functools
import heapq
import itertools
import operator

import numpy as np
import pytest
from support.rows import ROWS, cases_in, in_threads

import cudapy as cp

WORD = "gattaça"


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 3
    OTHER_NAME_FOR_LEFT = 1  # noqa: PIE796


class Pair:
    def __init__(self, first, second):
        self.first, self.second = first, second

    def __iter__(self):
        yield self.first
        yield self.second


def digest(items):
    total = 0.0
    for item in items:
        total = total * 1.5 + item + 1
    return total


def bump(row):
    row[0] += 1
    return row[0]


def peaks(row):
    for i in range(1, len(row) - 1):
        if row[i] < -8:
            return
        if row[i - 1] < row[i] > row[i + 1]:
            yield i, row[i]


def around(x, reach):
    yield x
    for step in range(1, reach + 1):
        yield from (x - step, x + step)


class Generators:
    def a_loop_takes_turns_with_one(row):
        total = 0
        for i, height in peaks(row):
            if height > 7:
                break
            if i == 3:
                continue
            row[i + 1] += height
            total += i * height
        else:
            total += 100
        return total + digest(row)

    def nested_and_delegating(row):
        return digest(a * b for a in around(row[0], int(abs(row[1])) % 3) for b in around(a, 1))

    def of_a_known_length(row):
        a, b = Pair(row[0], row[1])
        return a - b + np.array(tuple(around(row[2], 2))) @ np.arange(5) + digest(list(around(a, int(b) % 4)))

    def a_nested_function_with_state(row):
        def running():
            nonlocal level
            for x in row:
                level += x
                yield level

        level = 0
        for x in running():
            level -= x // 2
        return level

    def that_give_arrays(row):
        def corners(centre):
            for sign in (-1, 1):
                yield centre + sign * row[2:4]

        return sum(corner @ corner for corner in corners(row[:2]))

    def enumerate_asks_for_one_item_at_a_time(row):
        for i, x in enumerate(row[k] for k in range(4)):
            row[i + 1] += x
        for i, x in enumerate((y for y in row if y > 0), 1):
            row[i % 8] -= x
        for i, _ in enumerate(bump(row) for _ in range(500)):
            if i == 2:
                break
        return digest(row)

    def zip_stops_asking(row):
        total = sum(a * b for a, b in zip(range(3), (row[k] for k in range(99)), strict=False))
        total += sum(a * b for a, b in zip(map(abs, row), (x for x in row if x < 0), strict=False))
        return (
            total + sum(i * x for x, i in zip((bump(row) for _ in range(9)), range(2), strict=False)) + row[0]
        )

    def a_generator_reads_its_names_late(row):
        scale = 1
        late = zip((x * scale for x in row), range(8), strict=True)
        early = (x for x in [y * scale for y in row])
        scale = 5
        return digest(x * i for x, i in late) + digest(early)

    def a_list_is_complete_before_it_is_read(row):
        return sum(bump(row) + x for x in [row[0] for _ in range(3)])

    def a_list_is_an_object_to_other_built_ins(row):
        truths = bool([x for x in row if x > 7]) + 2 * bool([]) + 4 * isinstance([-x for x in row], list)
        return truths + digest(max([row[0], 1], [0, row[1]]) + [2]) + digest(sum([[1], [row[2]]], []))


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def winding(row):
    for i, x in enumerate(row):
        if x < -5:
            continue
        match i % 3:
            case 0:
                yield bump(row)
            case 1:
                for k in range(int(x)):
                    if k == 3:
                        break
                    yield k
                    row[7] -= k
                else:
                    yield from around(x, 1)
            case _ if x > 7:
                return
    yield row[7]


def differences(items):
    items = iter(items)
    earlier = next(items, 0)
    for item in items:
        yield item - earlier
        earlier = item


class InSteps:
    def zip_takes_turns(row):
        bumps = (bump(row) for x in row if x > -3)
        return digest(a * 3 - b for a, b in zip(winding(row), bumps, strict=False)) + digest(row)

    def zip_of_endless_generators(row):
        total = 0
        for x, n, k in zip((x for x in row if x > 0), fibonacci(), itertools.count(3), strict=False):
            total += x * n + k
        return total

    def zip_sees_the_stores_of_its_loop(row):
        for (i, a), b in zip(peaks(row), (x for x in row if x > -4), strict=False):
            row[i:] += b - a
        return digest(row)

    def zip_reads_from_the_left(row):
        return digest(a - 2 * b for a, b in zip(row[::-1], winding(row), strict=False))

    def zip_of_several_clauses(row):
        pairs = (x * k for x in row if x > 0 for k in range(int(x) % 4) if k != 1)
        grid = itertools.product(range(3), row[:2])
        return digest(a + b + i * c for a, b, (i, c) in zip(fibonacci(), pairs, grid, strict=False))

    def next_goes_on(row):
        items = winding(row)
        first = next(items, -1)
        if first > 0:
            first += next(items, 0) * 2
        return first + digest(items) + next(items, 100)

    def a_loop_goes_on_after_a_break(row):
        items = enumerate(row)
        for _, x in items:
            if x > 4:
                break
        return digest(i * x for i, x in items)

    def a_merge(row):
        left, right = iter(sorted(row[:4])), (x for x in sorted(row[4:]) if x)
        a, b, merged = next(left, None), next(right, None), []
        while a is not None or b is not None:
            if b is None or (a is not None and a < b):
                merged.append(a)
                a = next(left, None)
            else:
                merged.append(b)
                b = next(right, None)
        return digest(merged)

    def one_iterator_under_several_names(row):
        a = b = iter(row)
        holder = Pair(fibonacci(), 0)
        total = digest(x - y for x, y in zip(a, b, strict=True))
        total += digest(x * y for x, y in zip(*[iter(row)] * 2, strict=True))
        return total + digest(next(holder.first) for _ in range(int(row[0])))

    def iterators_within_containers(row):
        pair, listed, named = (iter(row), fibonacci()), [reversed(row)], {"rest": iter(row[3:])}
        total = sum(next(each) for each in pair) + next(pair[0]) + 2 * next(pair[1])
        return total + sum(next(listed[0]) * next(named["rest"]) for _ in range(3))

    def unpacking(row):
        a, b = (x for x in (*row[:2], 99) if x < 99)
        return a - b

    def a_generator_that_steps_another(row):
        return digest(a * b for a, b in zip(differences(row), differences(fibonacci()), strict=False))


class Library:
    def next_and_filter(row):
        return next((x for x in row if x > 7), -1) + next(iter(row)) + digest(filter(lambda x: x % 2, row))

    def folds(row):
        total = functools.reduce(lambda a, b: a / 2 + b, row) + functools.reduce(operator.mul, row[:3], 2)
        return total + digest(itertools.accumulate(row)) + digest(itertools.accumulate(row, max, initial=0))

    def choices(row):
        total = digest(a - 2 * b for a, b in itertools.combinations(row[:4], 2))
        total += digest(i - j * k for i, j, k in itertools.combinations(range(int(row[0]) % 6), 3))
        total += digest(i * j for i, j in itertools.combinations_with_replacement(range(3), 2))
        return total + digest(a * 4 + b * 2 + c for a, b, c in itertools.permutations(row[:3]))

    def chains_and_slices(row):
        total = digest(itertools.chain(row[:2], (1, 2), itertools.repeat(row[3], 2)))
        total += digest(itertools.islice(itertools.count(row[0], 2), 1, 8, 3))
        total += digest(b - a for a, b in itertools.pairwise(row))
        return total + digest(
            itertools.takewhile(lambda x: x > -5, itertools.starmap(max, ((1, row[0]), row[:2])))
        )

    def padding_and_dropping(row):
        total = digest(a - 2 * b for a, b in itertools.zip_longest(row[:3], filter(None, row), fillvalue=5))
        total += digest(itertools.islice(itertools.cycle(row[:3]), 7)) + digest(
            itertools.compress(row, row > 0)
        )
        return total + digest(
            itertools.dropwhile(lambda x: x < 0, itertools.filterfalse(lambda x: x % 3, row))
        )

    def heaps(row):
        heap = [(x, 0) for x in row[:3]]
        heapq.heapify(heap)
        for i, x in enumerate(row):
            heapq.heappush(heap, (x, i))
        total = heapq.heappop(heap)[1] + heapq.heappushpop(heap, (0.0, 9))[0]
        return total + digest(map(operator.itemgetter(1), heap))

    def bisection(row):
        kept = []
        for x in row:
            bisect.insort(kept, x)
        del kept[2]
        return digest(kept) + bisect.bisect(kept, row[0]) * 8 + bisect.bisect_left((-3, 0, 0, 4), row[1])

    def strings_enums_and_sets(row):
        i = int(row[0]) % len(WORD)
        total = ord(WORD[i]) + digest(ord(c) for c in WORD[::2]) + (WORD[i] in "at") + (i in {1, 4})
        return total + digest(side.value for side in Side) + len(Side) + (3, 0, 6, 0).count(i)

    def dicts_that_are_computed(row):
        squares = {k: row[k] ** 2 for k in range(3)}
        return squares[int(row[3]) % 3] + dict(zip("ab", row[:2], strict=True), c=1)["b"]


def check(function):
    expected = [function(row) for row in ROWS.copy()]
    np.testing.assert_allclose(in_threads(function, ROWS.copy()), expected, rtol=1e-13)


@cases_in(Generators)
def test_generators(function):
    check(function)


@cases_in(InSteps)
def test_iterators_that_are_read_in_steps(function):
    check(function)


@cases_in(Library)
def test_the_standard_library(function):
    check(function)


def test_a_long_generator_needs_no_room():
    def weigh(row):
        return sum(
            i * a * b for i, (a, b) in enumerate(zip(map(abs, row), (x for x in row if x), strict=False))
        )

    rows = np.arange(600.0).reshape(2, 300) % 7
    assert in_threads(weigh, rows).tolist() == [weigh(row) for row in rows]


def test_a_jit_function_runs_a_generator_function_in_order():
    def program(x):
        out = np.zeros(4)
        for i in cp.prange(4):
            out[i] = digest(around(x[i], i))
        return out, sum(i * height for i, (_, height) in enumerate(peaks(x)))

    x = np.abs(ROWS.ravel())
    got, expected = cp.jit(program)(x), program(x)
    np.testing.assert_allclose(got[0], expected[0])
    assert got[1] == expected[1]


def test_a_strict_zip_of_generators_compares_their_lengths():
    with pytest.raises(ValueError, match="different lengths"):
        in_threads(lambda row: sum(b for _, b in zip(peaks(row), around(row[0], 4), strict=True)))


def test_an_empty_iterator_has_no_next_item():
    with pytest.raises(StopIteration):
        in_threads(lambda row: next(x for x in row if x > 99))
