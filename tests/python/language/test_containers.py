"""Sets, dicts that change, bytes, and the containers that a kernel captures."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np
import pytest
from support.rows import ROWS, cases_in, check_rows, in_threads

import cudapy as cp

CORNERS = [0, 1]
TABLES = [np.arange(3.0), np.ones(3)]
PRIMES = {2, 3, 5, 7}
MOTIF = b"GATTACA"
MIDDLE, STEPS = slice(2, 6), range(1, 8, 3)


def digest(items):
    total = 0.0
    for item in items:
        total = total * 1.5 + item + 1
    return total


class Sets:
    def distinct_items(row):
        return len({x // 3 for x in row}) + 10 * len(set(row[:4])) + 100 * len({row[0], 1, abs(row[1])})

    def a_search_marks_what_it_has_seen(row):
        seen, node = set(), 0
        while node not in seen:
            seen.add(node)
            node = int(row[node]) % 8
        seen.discard(3)
        return digest(sorted(seen)) + max(seen) + sum(seen)

    def operators(row):
        a, b = set(row[:5] % 4), set(row[5:] % 4)
        sizes = len(a | b), len(a & b), len(a - b), len(a ^ b), a <= b, a > b, a == b, a.isdisjoint(b)
        same = a
        a -= {0}
        a ^= b
        return digest(sizes) + digest(sorted(same))

    def of_tuples(row):
        visited = {(0, 0)}
        for x in row:
            visited.add((int(x) % 2, int(x) % 3))
        return len(visited) + 10 * ((1, 1) in visited)


class Dicts:
    def named_totals(row):
        totals = {"low": 0, "high": 0}
        same = totals
        for x in row:
            totals["low" if x < 0 else "high"] += x
        totals["both"] = totals["low"] * totals["high"]
        return digest(same.values()) + len(same) + (lambda both, **_: both)(**same)

    def counts_in_their_order(row):
        counts = {}
        for x in row:
            counts[int(x) % 5] = counts.get(int(x) % 5, 0) + 1
        counts.pop(2, None)
        counts.setdefault(4, 7)
        return digest(key * n for key, n in counts.items()) + max(counts, key=counts.get)

    def keys_that_vary(row):
        places = {x: i for i, x in enumerate(row)}
        del places[row[0]]
        return digest(places) + digest(places.values()) + {row[0]: 1, 3: 2}[row[0]]

    def a_comprehension_computes_each_pair_in_turn(row):
        stack = list(row)
        pairs = {k + 0 * len(stack): stack.pop() - stack.pop() for k in range(3)}
        return digest(pairs.values()) + len(stack)

    def from_collections(row):
        sums, tally = defaultdict(float), Counter(int(x) % 3 for x in row)
        for i, x in enumerate(row):
            sums[i % 3, x > 0] += x
        winner, votes = tally.most_common(1)[0]
        return digest(sums.values()) + 10 * winner + votes + tally[9] + len(tally)

    def a_name_that_is_added_on_one_path(row):
        found = {"sum": row[0] + row[1], "bits": bin(int(row[2])).count("1")}
        if row[3] > 0:
            found["extra"] = row[3]
        return digest(found.get(name, -1) for name in ("extra", "sum", "bits"))

    def a_queue(row):
        queue, total = deque([0]), 0
        while queue:
            node = queue.popleft()
            total = total * 1.5 + row[node]
            queue.extend(child for child in (2 * node + 1, 2 * node + 2) if child < 8)
        return total


class Slices:
    def an_assignment_changes_the_length(row):
        items = list(row)
        items[1:3] = [1]
        items[int(row[0]) : int(row[1])] = row[:2]
        return digest(items)

    def deletion(row):
        items = list(row)
        del items[::3]
        del items[int(row[0]) :]
        return digest(items)


@dataclass
class Hit:
    distance: float
    kind: str = "near"


class Lists:
    def of_instances(row):
        hits = []
        for x in row:
            if x % 3:
                hit = Hit(x, "near" if x < 4 else "far")
                hit.distance *= 2
                hits.append(hit)
        hits.sort(key=lambda hit: abs(hit.distance))
        return digest(hit.distance + len(hit.kind) for hit in hits)

    def a_stack_of_vectors(row):
        stack, total = [(row[:2] + 0.5, 0)], np.zeros(2)
        while stack:
            vector, depth = stack.pop()
            total += vector
            if depth < abs(row[2]) % 3:
                stack += [(vector[::-1] * 2, depth + 1), (vector - 1, depth + 1)]
        return total @ (1, 3)

    def a_polygon_is_clipped(row):
        corners, kept = row.reshape(4, 2), [np.ones(2)]
        for i in range(4):
            a, b = corners[i - 1], corners[i]
            if (a[0] > 0) != (b[0] > 0):
                kept.append(a + (b - a) * a[0] / (a[0] - b[0]))
            if b[0] > 0:
                kept.append(b)
        row[1::2] += 1
        return digest(p[0] - p[1] for p in kept) + np.mean(kept, axis=0)[1]

    def views_stay_views(row):
        parts = [row[i : i + 2] for i in range(7) if row[i] > 0]
        for part in parts:
            part[1] += part[0]
        return digest(row)

    def tuples_become_rows(row):
        return np.array([(0, 1)] + [(x, i) for i, x in enumerate(row) if x > 0]).T[0].sum()


def changes_an_item(row):
    hits = [Hit(x) for x in row if x > 0]
    for hit in hits:
        hit.distance = 0
    return len(hits)


def changes_an_original(row):
    hits, best = [], Hit(0.0)
    for x in row:
        best.distance += 1
        if x > 0:
            best = Hit(x)
            hits.append(best)
    return digest(hit.distance for hit in hits)


def changes_an_array(row):
    history, position = [], np.zeros(2)
    for x in row:
        position += x
        if x > 0:
            history.append(position)
    return digest(each[0] for each in history)


class Captured:
    def a_list_selects_where_a_tuple_would_index(row):
        m = row.reshape(4, 2).copy()
        _, *rest = 0, 2, 1
        m[CORNERS] += 1
        return (
            np.sum(m[CORNERS]) + 3 * np.sum(m[CORNERS[::-1] + CORNERS, 1]) + 7 * np.sum(m[rest]) + m[(0, 1)]
        )

    def a_list_is_one(row):
        truths = isinstance(CORNERS, list), isinstance(CORNERS, tuple), [0, int(row[0])] == CORNERS
        return digest(truths) + digest(CORNERS + [row[1]]) + TABLES[int(row[0]) % 2][2]

    def what_is_made_from_a_list_may_change(row):
        copied, part, (_, *rest) = CORNERS.copy(), CORNERS[1:], row[:3]
        copied.append(row[0])
        part[0] = row[1]
        rest.reverse()
        return digest(copied + part + rest) + (CORNERS == (0, 1)) + digest(row[range(1, 3)])

    def a_set(row):
        return (row[0] in PRIMES) + len(PRIMES & {row[1], row[2]}) + digest(PRIMES)

    def bytes_(row):
        code = MOTIF[int(row[0]) % len(MOTIF)]
        return code + (code in b"AG") + b"ACGT".index(code) + digest(MOTIF[1:4]) + (MOTIF[:3] == b"GAT")

    def a_slice_and_a_range(row):
        return digest(row[MIDDLE]) + digest(row[k] for k in STEPS)


@cases_in(Sets)
def test_sets(function):
    check_rows(function)


@cases_in(Dicts)
def test_dicts_that_change(function):
    check_rows(function)


@cases_in(Slices)
def test_slices_of_lists(function):
    check_rows(function)


@cases_in(Lists)
def test_lists_whose_length_varies(function):
    expected = [function(row) for row in ROWS.copy()]
    np.testing.assert_allclose(in_threads(function, ROWS.copy()), expected, rtol=1e-12)


@pytest.mark.parametrize("function", [changes_an_item, changes_an_original, changes_an_array])
def test_a_store_that_such_a_list_would_miss_is_refused(function):
    with pytest.raises(cp.CompileError, match="this store cannot be kept"):
        in_threads(function)


@cases_in(Captured)
def test_captured_containers(function):
    check_rows(function)


def test_a_captured_set_is_watched():
    wanted = {1}

    @cp.kernel
    def mark(out):
        out[cp.idx] = cp.idx in wanted

    out = np.zeros(3, bool)
    mark(3)(out)
    wanted.add(2)
    mark(3)(out)
    assert out.tolist() == [False, True, True]


def test_a_captured_list_in_a_jit_function():
    def program(m):
        return m[CORNERS].sum(), len(CORNERS + [2]), digest([7] + CORNERS), [0, 1] == CORNERS

    m = np.arange(6.0).reshape(3, 2)
    assert cp.jit(program)(m) == program(m)


def test_the_order_of_a_set_is_refused():
    with pytest.raises(cp.CompileError, match="has no order"):
        in_threads(lambda row: digest(set(row)))


def test_a_missing_key():
    with pytest.raises(KeyError):
        in_threads(lambda row: {row[0]: 1}[row[1] + 0.5])
