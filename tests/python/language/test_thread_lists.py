"""The lists that a thread makes."""

from dataclasses import dataclass

import numpy as np
import pytest
from support.rows import ROWS, cases_in, check_rows, in_threads

import cudapy as cp


@dataclass
class Tally:
    n: int


def digest(items):
    total = len(items)
    for i, item in enumerate(items):
        total = total * 1.5 + item * (i + 1)
    return total


def push(stack, item):
    stack.append(item)


def visit(order, node):
    if node < 8:
        visit(order, 2 * node)
        order.append(node)
        visit(order, 2 * node + 1)


class Lists:
    def fixed_and_aliased(row):
        a = [row[0], 1, row[2]]
        b, c = a, a[:]
        b[1] = 7.5
        c[0] += 1
        x, y, z = a
        return digest(a + c) + x * y + z + (a is b) + (a == c) + (7.5 in a)

    def counted_at_run_time(row):
        bins = [0] * 4
        for value in row:
            bins[int(value) % 4] += value / 2
        return digest(bins) + bins[-1] + max(bins)

    def long_and_counted(row):
        bins = [0] * 100
        for value in row:
            bins[int(value) * 5] += value / 4
        copy = bins.copy()
        copy[3] = 9
        return sum(x * i for i, x in enumerate(bins)) + sum(copy[:80])

    def nested(row):
        grid = [[0.0] * 3 for _ in range(3)]
        for value in row:
            grid[int(value) % 3][int(value) // 3 % 3] += value
        grid[0], grid[2] = grid[2], grid[0]
        return digest([digest(line) for line in grid])

    def rows_that_are_one_list(row):
        grid = [[0.0] * 2] * 2
        grid[int(row[0]) % 2][1] = row[1]
        return grid[0][1] + 2 * grid[1][1]

    def of_instances(row):
        tallies = [Tally(0) for _ in range(3)]
        for value in row:
            tallies[int(value) % 3].n += 1
        return digest([tally.n for tally in tallies])

    def carried_round_a_loop(row):
        state = [1, 0]
        for value in row:
            state = [state[1] + value, state[0]]
            state[1] *= 0.5
        return digest(state)

    def one_of_two(row):
        low, high = [], []
        for value in row:
            push(high if value > 0 else low, value)
        return digest(low) - digest(high)

    def as_a_stack(row):
        stack, total = [(0, 7)], 0
        while stack:
            low, high = stack.pop()
            if low == high:
                total = total * 0.5 + row[low]
            elif row[low] > -7:
                middle = (low + high) // 2
                stack.append((low, middle))
                stack.append((middle + 1, high))
        return total

    def as_a_queue_that_grows_under_its_loop(row):
        queue = [1]
        for node in queue:
            if node < 8 and row[node] > -5:
                queue += [2 * node, 2 * node + 1]
        return digest(queue)

    def integers_that_become_floats(row):
        items = [1]
        for value in row:
            if value > items[-1]:
                items.append(value + 0.25)
        return digest(items)

    def every_method(row):
        items = [x for x in row if x > -4]
        items.extend(items)
        items.insert(1, 40)
        items.insert(-100, 41)
        items.remove(40)
        items.reverse()
        first = items.pop(0)
        items[1:3] = items[1:3][::-1]
        return digest(items) + first + items.count(3) + (items.index(41) if 41 in items else -1)

    def methods_of_a_fixed_one(row):
        items = [row[0], row[1]]
        items.append(3)
        items.insert(int(row[2]), 4)
        items *= 2
        return items.pop(int(row[3]) % 8) + digest(items) + digest(list(reversed(items)))

    def sorted_with_ties(row):
        pairs = [(abs(row[i]), i) for i in range(8)]
        by_size = sorted(pairs, key=lambda pair: pair[0], reverse=True)
        return digest([i for _, i in by_size]) + sorted(pairs)[2][1] + sorted([row[0], row[1], row[2]])[1]

    def sorted_at_any_length(row):
        kept = sorted((x for x in row if x != 0), key=abs)
        return digest(kept) + digest(sorted(row, reverse=bool(row[0] > 0)))

    def swapped(row):
        this, other = [row[0]], [row[1], row[2]]
        for value in row:
            if value > 0:
                this, other = other, this
            this.append(value)
        return digest(this) - digest(other)

    def made_anew_in_each_iteration(row):
        older = newer = [1.0]
        for value in row:
            older, newer = newer, [x + y for x in newer[:3] for y in older[:2] if x + y != value] + [value]
            if value > 3:
                older = newer
            older.append(2)
        return digest(older) - digest(newer) + len([x for x in row if x > 0])

    def made_while_the_old_one_is_gone_over(row):
        level, total = [x for x in row if x > 0], 0
        for _ in range(3):
            for x in level:
                level = [y + x for y in row[:4] if y > -5]
                total += x + digest(level)
        return total + sum(i * x for i, x in enumerate(x for x in row if x < 0))

    def filled_by_recursion(row):
        order = [x for x in row if x > 5]
        visit(order, 1)
        return digest(order)

    def with_gaps(row):
        slots = [None] * 3
        for value in row[:3]:
            slots[int(value) % 3] = value
        return sum(value for value in slots if value is not None)


@cases_in(Lists)
@pytest.mark.parametrize("tuning", ["auto", "gpu"])
def test_lists_match_python(function, tuning):
    check_rows(function, tuning=tuning)


def test_a_list_is_stored_in_a_row():
    @cp.kernel
    def store(out):
        items = [cp.idx, 2]
        out[cp.idx, :2] = items
        out[cp.idx, 2:] = [x for x in range(cp.idx + 5) if x > cp.idx + 2]

    out = np.zeros((2, 4), int)
    store(2)(out)
    assert out.tolist() == [[0, 2, 3, 4], [1, 2, 4, 5]]


def test_a_fixed_list_needs_no_memory():
    kernel = cp.kernel(lambda row, out: out.fill(Lists.counted_at_run_time(row)))
    assert ".local" not in kernel.ptx(ROWS[0], ROWS[0])


@pytest.mark.parametrize("checks", [True, False])
def test_growing_past_the_capacity_raises(checks):
    def grown(row):
        items = [1 for _ in range(int(row[0]))]
        return len(items)

    check_rows(grown, np.array([[64.0]]), checks=checks)
    with pytest.raises(OverflowError, match="can grow to 64 items; raise the option max_list"):
        in_threads(grown, np.array([[65.0]]), checks=checks)
    check_rows(grown, np.array([[65.0]]), max_list=65)


class OutOfRange:
    def fixed(row):
        return [1, 2, 3][int(row[0])]

    def within_the_capacity(row):
        return [x for x in row if x > 0][4]

    def popped(row):
        items = [x for x in row if x > 100]
        return items.pop()


@cases_in(OutOfRange)
def test_an_index_out_of_range_raises(function):
    with pytest.raises(IndexError):
        in_threads(function)


def add_to_last(a):
    for v in [a[i] for i in range(len(a))]:
        a[-1] += v


def shift_up(a):
    for i, v in enumerate([2 * x for x in a[:-1]], start=1):
        a[i] = v


def scale_by_a_changing_name(a):
    factor = a[1]
    for v in [factor * i for i in range(len(a))]:
        factor += v

    a[0] = factor


def bump(a):
    a[-1] += 1
    return 1


def change_in_a_helper(a):
    for v in [a[i] for i in range(len(a))]:
        a[0] = v + bump(a)


def change_through_a_view(a):
    tail = a[1:]
    for v in [2 * x for x in a]:
        tail[-1] += v


def stop_early(a):
    a[0] = any([bump(a) for _ in range(3)])  # noqa: C419
    a[1] = 1 in [bump(a) for _ in range(5)]
    for _ in [bump(a) for _ in range(7)]:
        break


@pytest.mark.parametrize(
    "function",
    [add_to_last, shift_up, scale_by_a_changing_name, change_in_a_helper, change_through_a_view, stop_early],
)
def test_a_comprehension_is_complete_before_its_loop_starts(function):
    expected = np.arange(20.0)
    function(expected)
    for run in cp.kernel(function)(1), cp.jit(function):
        a = np.arange(20.0)
        run(a)
        assert a.tolist() == expected.tolist()


def through_an_argument(a, b):
    for v in [a[i] for i in range(len(a))]:
        b[-1] += v


def past_a_filter(a, b):
    for v in [x for x in a if x != 19]:
        b[-1] = 19 if v == 18 else v


def within_a_tuple(a, b):
    pair = (a, 2)
    for v in [pair[1] * x for x in pair[0]]:
        cp.cuda.atomic.add(b, 19, v)


@pytest.mark.parametrize("function", [through_an_argument, past_a_filter, within_a_tuple])
def test_a_comprehension_whose_source_changes_under_another_name_raises(function):
    a, b, expected = np.arange(20.0), np.zeros(20), np.zeros(20)
    expected[-1] = {through_an_argument: 190, past_a_filter: 19, within_a_tuple: 380}[function]
    cp.kernel(function)(1)(a, b)
    assert b.tolist() == expected.tolist()
    with pytest.raises(ValueError, match="memory that its list comprehension reads"):
        cp.kernel(function)(1)(a, a)


def test_a_comprehension_that_nothing_changes_needs_no_room():
    @cp.kernel
    def roots(a, n, out):
        for i, v in [(k, np.sqrt(a[k])) for k in range(n)]:
            out[i] = np.abs(v) + any([np.abs(a[k]) > 998 for k in range(n)])  # noqa: C419

    a, out = np.arange(1000.0), np.zeros(1000)
    roots(1)(a, 1000, out)
    assert out.tolist() == (np.sqrt(a) + 1).tolist()
