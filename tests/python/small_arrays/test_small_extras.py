"""NumPy's less common functions on the arrays of one thread, masks, and assignments that overlap."""

import math

import numpy as np
import pytest
from support.row_functions import assert_rows_agree, in_prange, random_rows
from support.rows import cases_in


class Functions:
    def axes(m, v):
        turned = np.swapaxes(m, 0, -1) + np.moveaxis(m[None], 0, 2).squeeze(2).T + np.rot90(m, 3)
        return turned + np.fliplr(m) * np.flipud(m) + np.expand_dims(v, 1) - np.atleast_2d(np.squeeze(m[:1]))

    def triangles(m, v):
        return np.triu(m) - 2 * np.tril(m, -1) + np.triu(v, 1)

    def repeats(m, v):
        return np.kron(m, v[:2]) + np.tile(v, 2) - np.repeat(m, 2, axis=1) + np.tile(m, (1, 2)) * v.repeat(2)

    def positions(m, v):
        row, column = np.unravel_index(m.argmax(), m.shape)
        return (
            m.take(row, axis=1) + np.take(m, [column, 5, -1]) + sum(x * at[0] for at, x in np.ndenumerate(m))
        )

    def curves(m, v):
        knots = np.cumsum(abs(v)) - 3
        return (
            np.interp(m, knots, v)
            + np.polyval(v, m)
            + np.interp(v[0], knots, v, 7, 8)
            + np.polyval((1, 2), v[1])
        )

    def convolutions(m, v):
        return (
            np.convolve(v, m[0, :2])[1:]
            + np.convolve(v[:2], m[1], "same")
            + np.convolve(m.ravel(), v, "valid")[:3]
        )

    def integrals(m, v):
        return np.trapezoid(m, v, axis=0) + np.trapezoid(v, dx=0.5)

    def quantiles(m, v):
        return np.quantile(m, 0.3, axis=0) + np.percentile(m, (0, 85, 100)) + np.partition(v, 1)[1]

    def nans(m, v):
        holes = np.where(m > 1, np.nan, m)
        holes[0] = v
        return (
            np.nansum(holes, 0)
            + np.nanmean(holes, 0)
            + np.nanmax(holes)
            - np.nanmin(holes)
            + np.nan_to_num(holes)
        )

    def membership(m, v):
        return np.isin(m.round(), v.round()) ^ np.isin(1, v.round(), invert=True)

    def contractions(m, v):
        total = (
            np.einsum("ij,j,k->ik", m, v, v)
            + np.einsum("ba", m)
            + np.einsum("ii", m)
            + np.einsum("i,i", v, v)
        )
        return total + np.tensordot(m, m) + np.tensordot(m, m, ([0], [1]))

    def powers(m, v):
        near = np.eye(3) + m / 20
        return np.linalg.matrix_power(near, 5) + np.linalg.matrix_power(near, int(v[0]))

    def eigenvalues(m, v):
        values, vectors = np.linalg.eigh(m)
        return vectors * values @ vectors.T + np.linalg.eigvalsh(m + np.diag(v), "U")

    def masks(m, v):
        m[m < 0] *= -2
        m[v > 0] = m[v > 0][::-1]
        v[v < 1] = m[0][v < 1]
        return m + m[m > 3].sum() + len(v[v > 2]) + np.where(m > 2)[1].sum() + np.flatnonzero(v > 1).sum()

    def singular_values(m, v):
        total = np.linalg.svdvals(m)
        for a in (m, np.outer(v, v), m[:2], m[:, :2]):
            u, s, vh = np.linalg.svd(a)
            rebuilt = u[:, : len(s)] * s @ vh[: len(s)]
            total = total + rebuilt.sum() + (u.T @ u).sum() + (vh @ vh.T).sum() + s[0]
        return total + np.linalg.matrix_rank(np.outer(v, v))

    def factors(m, v):
        q, r = np.linalg.qr(m[:, :2])
        sign, size = np.linalg.slogdet(m)
        return q @ (r * r) + np.linalg.qr(m, "r")[:, 1:] + sign * size + np.linalg.multi_dot([m, m, v])[0]

    def least_squares(m, v):
        x, residuals, rank, _ = np.linalg.lstsq(m[:, :2], v)
        return x + residuals.sum() + rank + np.linalg.pinv(m[:2])[0] + np.polyfit(np.arange(3), v, 1)

    def counts(m, v):
        bins = abs(m).astype(int).ravel()
        heights, edges = np.histogram(m, 4)
        values, repeats = np.unique(bins, return_counts=True)
        total = (
            np.bincount(bins, m.ravel(), 4) + heights * edges[1:] + len(np.bincount(bins)) + values @ repeats
        )
        return total + np.digitize(v, [2, 0, -1]).sum() + np.histogram(v, 4, (-4, 4), True)[0]

    def moments(m, v):
        holes = np.where(m > 3, np.nan, m)
        holes[0] = v
        total = np.cov(m) + np.corrcoef(m.T) + np.cov(v, m[0])[0, 1] + np.cov(v) + np.vecdot(m, v)
        return total + np.nanstd(holes, 0) + np.nanargmax(holes, 0) - np.nanargmin(holes)

    def methods_of_ufuncs(m, v):
        np.add.at(v, [0, 2, 0], m[0])
        total = np.subtract.outer(v, m[1]) + np.maximum.accumulate(m, 1) + np.hypot.reduce(m)
        return total + np.add.reduce(v) + np.logical_and.reduce(m > -2)

    def grids(m, v):
        x, y = np.meshgrid(v, np.logspace(0, 1, 3))
        points, step = np.linspace(v[0], 1, 3, retstep=True)
        return x * y + points * step + m[np.ix_([2, 0, 0], [1, 2, 0])] + np.vander(v)

    def pieces(m, v):
        first, rest = np.split(m, [1], 1)
        whole = np.block([[rest, first], [v]])
        return whole + np.delete(np.pad(m, 1, constant_values=2), int(v[0]), 0)[:, 1:4] + np.split(v, 3)[1]

    def borders(m, v):
        return sum(np.pad(m, (4, 1), mode) * len(mode) for mode in ("edge", "wrap", "reflect", "symmetric"))

    def slopes(m, v):
        return np.gradient(m, 0.5)[1] + np.gradient(v) + np.correlate(v, m[0, :2], "same")

    def picking(m, v):
        place = np.ravel_multi_index((m.argmin() % 3, 1), m.shape) + np.argwhere(m > 0).sum(0)[1]
        return np.select([m > 2, m < v], [m, -v], 7) + place + v[np.argpartition(v, 1)[1]] + np.isscalar(v[0])

    def spectra(m, v):
        total = np.fft.fft(m * np.hanning(3)) + np.fft.ifft(v * 1j, 4)[1:] + np.fft.rfft(np.r_[v, 1, [2]])
        return total + np.fft.fftfreq(3, 0.5) + np.fft.rfftfreq(4) * np.hamming(3)

    def lists(m, v):
        return np.array(m.tolist()[::-1]) + v[0].item()


@cases_in(Functions)
def test_functions(function):
    assert_rows_agree(function, random_rows(9, 3, 3), random_rows(9, 3, seed=1))


def test_a_mask_leaves_a_loop_parallel():
    assert_rows_agree(lambda a: a[a > 0].sum(), random_rows(9, 6), run=in_prange)


class IntegersBesideFloats:
    def a_store_truncates_on_one_path(a):
        v = np.array([1, 2, 3])
        if a[0] > 0:
            v = v * a[1]
        w = np.concatenate((v, v[:1]))
        v[0] = w[1] = 2.75
        x, y, z = v
        return x + 2 * y + z + w.sum() + (v.dtype == np.int64)

    def a_loop_that_may_not_run(a):
        x = np.array([0, 1, 2**60 + 1])
        for _ in range(int(a[0])):
            x = x + a[:3]
        x[1] += 0.5
        return np.float64(x[1] + (x % 2)[2])

    def an_update_that_only_floats_reach(a):
        x = np.array([0, 0, 0])
        for k in range(1 + int(abs(a[0]))):
            x = x + a[k : k + 3]
        x /= 2
        return x

    def narrow_integers_wrap(a):
        x = np.array([200, 100], np.uint8) if a[0] > 0 else np.array([200, 100])
        x += x
        return x.astype(float)


@cases_in(IntegersBesideFloats)
def test_arrays_keep_their_types_where_paths_meet(function):
    assert_rows_agree(function, random_rows(12, 8))


def test_an_array_with_no_axes_is_shared_by_its_names():
    def count(a):
        total = same = np.array(a[0])
        spare = np.zeros(()) if a[1] > 0 else total
        for x in a:
            total += x
            spare[...] = spare * 0.5 + math.sin(total)
        return same + float(spare) + a[np.array(1)] + (max(spare, 0) if same else 1) + np.asarray(2).ndim

    assert_rows_agree(count, random_rows(12, 4))


class Overlaps:
    def reversed_in_place(a):
        a[:] = a[::-1]
        return a.sum()

    def transposed_in_place(a):
        square = a[:4].reshape(2, 2)
        square[:] = square.T
        return a.sum()

    def a_part_whose_length_varies(a):
        part = a[: 3 + int(abs(a[0]))]
        np.add(part, np.concatenate((part[1:], a[-1:])), out=part)
        part[1:] += part[:-1]
        part[:] = np.roll(part, 1)
        return a.sum()

    def an_array_that_is_made_in_each_iteration(a):
        older, old = np.zeros(len(a)), a * 1
        for _ in range(2 + int(abs(a[0]))):
            older, old = old, old / 2 + older[::-1] + a
        return old - older

    def one_that_may_be_the_argument(a):
        u, w = a, np.zeros(len(a))
        for x in a[:4].copy():
            if x > 0:
                u, w = w, u
                u[:-1] += x
            else:
                u = u * 2
        return u + w


@cases_in(Overlaps)
@pytest.mark.parametrize("length", [9, 100])
def test_overlaps(function, length):
    assert_rows_agree(function, random_rows(5, length))


def test_a_long_row_is_updated_backwards_or_not_at_all():
    def add_earlier(a):
        a[2:] += a[:-2] * a[1:-1]
        return a[-1]

    assert_rows_agree(add_earlier, random_rows(2, 3000))
    with pytest.raises(ValueError, match="overlap"):
        assert_rows_agree(Overlaps.reversed_in_place, random_rows(2, 3000))


class Windows:
    def sorted_in_place(a):
        y, x = int(abs(a[0, 0]) * 5), int(abs(a[0, 1]) * 5)
        window = a[max(y - 1, 0) : y + 2, max(x - 1, 0) : min(x + 2, 20)].flatten()
        window.sort()
        return window[len(window) // 2] + np.cumsum(window)[-1] + np.argsort(a[y, x : x + 4])[0]

    def carried_and_changed(a):
        i = int(abs(a[0, 0]))
        d = a[0, 3 * i : 3 * i + 3] - a[1, :3]
        d /= np.linalg.norm(d)
        for _ in range(i):
            d = d * 2 if d[0] > 0 else d[::-1] + 1
        return d[0] + d[d > 0].sum() + np.linalg.det(a[i : i + 3, i : i + 3])

    def of_a_list(a):
        kept = np.array([x for x in a[0] if x > 0])
        kept -= 1
        return kept @ kept + np.median([a[1, j] for j in range(5) if j != int(a[0, 0])])

    def a_ufunc_of_a_comprehension(a):
        i = int(abs(a[0, 0]))
        return np.exp([-x * x for x in a[1, i : i + 3]]).sum() + np.sqrt(range(i)).sum()

    def a_sum_that_starts_from_zero(a):
        total = sum(a[i, :3] for i in range(1 + int(abs(a[0, 0]))))
        x, y, z = total
        return np.array([x, y * z, *total]).sum() + np.sin([x, 1]).sum()

    def a_ufunc_under_a_mask(a):
        return np.divide(a[0], a[1], out=a[2], where=a[1] > 0).sum()


@cases_in(Windows)
def test_windows(function):
    assert_rows_agree(function, random_rows(20, 20, 20))


def test_a_window_that_outgrows_its_room_is_an_error():
    def total(a):
        i = int(a[0])
        return a[max(i - 1, 0) : i + 2].copy().sum()

    with pytest.raises(ValueError, match="has room for 3"):
        assert_rows_agree(total, np.full((1, 2000), -5.0), checks=False)
