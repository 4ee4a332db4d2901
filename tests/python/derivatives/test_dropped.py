"""Every way to lose a derivative is an error, and so is a malformed request."""

import concurrent.futures
import math
import pickle

import numpy as np
import pytest

import cudapy as cp

X = np.arange(1.0, 5.0)


@cp.kernel
def copy(source, target):
    target[cp.idx] = source[cp.idx]


@cp.kernel
def fill(value: cp.Const[float], target):
    target[cp.idx] = value


@cp.kernel
def first_row(rows, target):
    target[cp.idx] = rows[0][cp.idx]


def on_another_thread(x):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: x * 2).result()


def into_shared_memory(x):
    target = cp.zeros(4)
    cp.from_dlpack(target)
    copy(4)(x, target)


def through_earlier_bits(x):
    target = cp.zeros(4)
    bits = target.view(np.int64)
    copy(4)(x, target)
    return bits.copy()


LOSSES = {
    "float": lambda x: float(x.sum()),
    "float of an element": lambda x: float(x[0]),
    "complex": lambda x: complex(x[0]),
    "math": lambda x: math.sin(x[0] * 2),
    "item": lambda x: x.item(0),
    "tolist": lambda x: x.tolist(),
    "numpy": lambda x: x.numpy(),
    "asnumpy": cp.asnumpy,
    "asarray": np.asarray,
    "array of elements": lambda x: np.array([x[0], x[1]]),
    "store in NumPy": lambda x: np.zeros(4).__setitem__(slice(None), x),
    "out in NumPy": lambda x: np.add(x, 1, out=np.zeros(4)),
    "kernel into NumPy": lambda x: copy(4)(x, np.zeros(4)),
    "kernel into a list": lambda x: copy(4)(x, [0.0] * 4),
    "kernel into shared memory": into_shared_memory,
    "jit into NumPy": lambda x: cp.jit(copy_all)(x, np.zeros(4)),
    "DLPack": lambda x: x.__dlpack__(),
    "pickle": pickle.dumps,
    "bits": lambda x: x.view(np.int64),
    "earlier bits": through_earlier_bits,
    "compiled in": lambda x: fill(4)(x[0], cp.zeros(4)),
    "row of a list": lambda x: first_row(4)([x, x[:2]], cp.zeros(4)),
    "row of a ragged array": lambda x: first_row(4)(cp.CudaArray([x, x[:2]]), cp.zeros(4)),
    "arange": lambda x: cp.arange(x[0], 9),
    "another thread": on_another_thread,
}


def copy_all(source, target):
    target[:] = source


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_a_loss_is_refused(lose, mode):
    def f(x):
        lose(x)
        return x.sum()

    with pytest.raises(TypeError, match="stop_gradient"):
        cp.grad(f)(X) if mode == "reverse" else cp.jvp(f, (X,), (X,))


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_the_same_is_fine_for_a_constant(lose):
    def f(x):
        lose(cp.stop_gradient(x))
        return x.sum()

    assert cp.grad(f)(X).tolist() == [1] * 4


def test_comparing_and_printing_are_fine():
    def f(x):
        assert (x > 2).tolist() == [False, False, True, True] and x.astype(int).tolist() == [1, 2, 3, 4]
        assert (str(x), f"{x.sum():.1f}", repr(x[1])) == ("[1. 2. 3. 4.]", "10.0", "np.float64(2.0)")
        assert (math.floor(x[0] / 2), math.ceil(x[0] / 2), round(x[0] / 3, 1)) == (0, 1, 0.3)
        assert (math.floor(x.mean()), round(x.sum()), math.trunc(-x[2] / 2), *divmod(x[2], 2)) == (
            2,
            10,
            -1,
            1,
            1,
        )
        return x[int(x.argmax())]

    assert cp.grad(f)(X).tolist() == [0, 0, 0, 1]


def test_an_array_is_plain_afterwards():
    kept = []
    with pytest.raises(ZeroDivisionError):
        cp.grad(lambda x: kept.append(2 * x) or 1 // 0)(X)
    assert kept[0].tolist() == [2, 4, 6, 8]


def test_graphs_and_nesting_are_refused():
    target = cp.zeros(4)
    with cp.capture() as graph:
        copy(4)(target, target)
    _, pullback = cp.vjp(np.sum, X)
    for action in (lambda x: graph.launch(), lambda x: cp.capture().__enter__(), cp.grad(np.sum), pullback):
        with pytest.raises(TypeError, match="being differentiated cannot"):
            cp.grad(action)(X)


def test_a_step_that_failed_halfway_is_not_differentiated():
    @cp.jit
    def spoil(x):
        x[0] *= 2
        raise KeyError("halfway")

    def f(x):
        with pytest.raises(KeyError):
            spoil(x)
        return x.sum()

    with pytest.raises(RuntimeError, match="half written"):
        cp.grad(f)(X)


MISTAKES = {
    "one real number": lambda: cp.grad(lambda x: x)(X),
    "returned an array of complex128": lambda: cp.grad(lambda x: x.sum() * 1j)(X),
    "type int": lambda: cp.grad(lambda x: 1)(X),
    "type tuple": lambda: cp.grad(lambda x: (x.sum(),))(X),
    "returned None": lambda: cp.grad(lambda x: None)(X),
    "must return a pair": lambda: cp.grad(np.sum, has_aux=True)(X),
    "has none": lambda: cp.grad(np.sum)(np.arange(3)),
    "names argument 1": lambda: cp.grad(np.sum, 1)(X),
    "twice": lambda: cp.grad(np.sum, (0, -1))(X),
    "expected a function": lambda: cp.grad(X),
    "a kernel returns nothing": lambda: cp.vjp(copy, X, X),
    "with respect to a set": lambda: cp.vjp(len, {1.0}),
    "cannot return a generator": lambda: cp.vjp(lambda x: (each for each in x), X),
    "takes a tuple": lambda: cp.jvp(np.sum, X, X),
    "but 2 tangents": lambda: cp.jvp(np.sum, (X,), (X, X)),
    r"shape \(3,\)": lambda: cp.jvp(np.sum, (X,), (X[1:],)),
    "is complex": lambda: cp.jvp(np.sum, (X,), (X * 1j,)),
    "structure": lambda: cp.vjp(lambda x: (x, x), X)[1](X),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((TypeError, ValueError), match=message):
        MISTAKES[message]()
