"""A launch on tensors is an in-place operation that PyTorch's autograd records, and its tracers see."""

import dataclasses
import math

import numpy as np
import pytest

import cudapy as cp
from cudapy import cuda

torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx


@pytest.fixture
def tensor(device):
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    torch.manual_seed(0)
    torch.compiler.reset()
    return lambda *shape, dtype=torch.float64: torch.randn(
        *shape, dtype=dtype, device=device, requires_grad=True
    )


@cp.kernel
def wobble(x, y, out):
    out[cp.idx] = math.sin(x[cp.idx]) * y[cp.idx]


@cp.kernel
def step(previous, now, speed):
    i = cp.idx
    previous[i] = 2 * now[i] - previous[i] + speed[i] ** 2 * (now[i - 1] - now[i]) / 4


@cuda.jit
def split(x, halves, count):
    i = cuda.grid(1)
    halves[0][i], halves[1][i] = x[i] ** 2, halves[1][i] * x[i]
    count[i] = x[i] > 0


@dataclasses.dataclass
class Scaling:
    factor: float
    values: object

    @cp.kernel
    def apply(self, out, shift=0.0):
        out[cp.idx] = self.factor * self.values[cp.idx] ** 2 + shift


@cp.jit
def accumulate(x, out):
    out[:] = np.cumsum(x * x)


def into_new(x, y):
    out = torch.zeros_like(x)
    wobble(len(x) - 1)(x, y, out)
    return out


def in_place(x, y):
    out = x * 1
    wobble(len(x))(out, out, out)
    wobble(len(x))(y, out, out)
    return out


def into_views(x, y):
    grid = torch.outer(x, y)
    wobble(len(x))(x, grid[0], grid[1])
    wobble(len(x) - 2)(grid[2, 2:], y[:1].expand(len(x)), grid[2:, 0])
    return grid


def over_time(x, y):
    previous, now = x.clone(), x.clone()
    for _ in range(4):
        step(len(x))(previous, now, y)
        previous, now = now, previous
    return now


def with_several_outputs(x, y):
    both, count = torch.stack([x, y]), torch.zeros_like(x, dtype=torch.int32)
    split[1, len(x)](x, (both[0], both[1]), count)
    return both * (1 + count)


def with_constants(x, y):
    out = y * 2
    wobble(len(x))(TABLE, x, out)
    Scaling(3.0, y).apply(2)(out, shift=1.0)
    return out


def overwritten_by_constants(x, y):
    out = x * y
    wobble(2)(x.detach().round(), TABLE, out)
    return out


def captured(x, y):
    @cp.kernel
    def fill(out):
        out[cp.idx] = x[cp.idx] * y[cp.idx]

    out = torch.empty_like(x)
    fill(len(x))(out)
    return out


def by_a_jit_function(x, y):
    out = torch.empty_like(x)
    accumulate(x * y, out)
    return out


TABLE = np.arange(8.0)
TRACEABLE = [
    into_new,
    in_place,
    into_views,
    over_time,
    with_several_outputs,
    overwritten_by_constants,
    with_constants,
]


def named(functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


@named([*TRACEABLE, captured, by_a_jit_function])
def test_gradcheck(tensor, function):
    assert torch.autograd.gradcheck(function, (tensor(4), tensor(4)))


def test_complex_gradcheck(tensor):
    def f(z):
        out = torch.empty_like(z)
        Scaling(1j, z).apply(3)(out)
        return out

    assert torch.autograd.gradcheck(f, tensor(3, dtype=torch.complex128))


def test_a_leaf_is_written_only_without_gradients(tensor):
    x = tensor(4)
    before = x.tolist()
    for target in (x, x[:]):
        with pytest.raises(RuntimeError, match="leaf"):
            wobble(4)(x, x, target)
    assert x.tolist() == before
    with torch.no_grad():
        wobble(4)(x, x, x)
        assert not into_new(x, x).requires_grad
    assert x.tolist() == pytest.approx([v * math.sin(v) for v in before])


def test_a_parameter_that_changes_stops_the_backward_pass(tensor):
    x = tensor(4)
    out = into_new(x, x)
    with torch.no_grad():
        x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_a_function_with_its_own_backward_pass_is_left_alone(tensor):
    class Own(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return into_new(x, x)

        @staticmethod
        def backward(ctx, gradient):
            return 7 * gradient

    x = tensor(4)
    assert torch.autograd.grad(Own.apply(x).sum(), x)[0].tolist() == [7] * 4


def test_what_has_no_derivative_fails_only_when_it_is_asked_for(tensor):
    @cp.kernel
    def compact(x, count, out):
        out[cuda.atomic.add(count, 0, 1)] = x[cp.idx]

    x = tensor(4)
    out = torch.zeros_like(x)
    compact(4)(x, torch.zeros(1, dtype=torch.int32, device=x.device), out)
    assert sorted(out.tolist()) == sorted(x.tolist())
    with pytest.raises(cp.CompileError):
        out.sum().backward()


def test_second_derivatives_and_forward_mode_are_refused(tensor):
    x = tensor(4)
    with pytest.raises(RuntimeError, match="second derivative"):
        (gradient,) = torch.autograd.grad(into_new(x, x).sum() + (x**3).sum(), x, create_graph=True)
        torch.autograd.grad(gradient.sum(), x)
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(NotImplementedError, match="cp.jvp"):
        into_new(forward.make_dual(x.detach(), x.detach()), x.detach())


def assert_same_gradients(compiled, function, *arguments):
    found, expected = compiled(*arguments), function(*arguments)
    torch.testing.assert_close(found, expected)
    weights = torch.randn_like(found)
    torch.testing.assert_close(*(torch.autograd.grad(each, arguments, weights) for each in (found, expected)))


@named(TRACEABLE)
def test_a_full_graph_holds_the_launch_and_its_derivative(tensor, function):
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert_same_gradients(compiled, function, tensor(4), tensor(4))


def test_a_graph_serves_many_sizes(tensor):
    compiled = torch.compile(into_new, fullgraph=True, backend="aot_eager", dynamic=True)
    assert_same_gradients(compiled, into_new, tensor(5), tensor(5))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_gradients(compiled, into_new, tensor(9), tensor(9))


@pytest.mark.gpu
def test_cuda_graphs_hold_a_launch(tensor):
    compiled = torch.compile(lambda x, y: into_new(x + 1, y) + 1, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        assert_same_gradients(compiled, lambda x, y: into_new(x + 1, y) + 1, tensor(4), tensor(4))


def test_a_graph_follows_the_kernel_that_it_is_given(tensor):
    @torch.compile(fullgraph=True, backend="eager")
    def run(launch, x):
        launch(x)

    x = tensor(1).detach()
    for value in (1, 2):
        run(cp.kernel(lambda x, value=value: store(x, value))(1), x)
        assert x.item() == value


def store(x, value):
    x[0] = value


def test_a_captured_value_that_changes_after_tracing_is_not_stale(tensor):
    factor = 2.0

    @cp.kernel
    def scale(x, out):
        out[cp.idx] = factor * x[cp.idx]

    @torch.compile(fullgraph=True, backend="aot_eager")
    def f(x):
        out = torch.empty_like(x)
        scale(len(x))(x, out)
        return out

    x = tensor(4)
    out, _ = f(x), f(x.detach())
    factor = 3.0
    torch.testing.assert_close(f(x.detach()), 3 * x.detach())
    with pytest.raises(RuntimeError, match="has changed"):
        out.sum().backward()


@pytest.mark.parametrize("options", [{}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}], ids=str)
def test_make_fx_records_a_launch(tensor, options):
    graph = make_fx(in_place, **options)(tensor(4).detach(), tensor(4).detach())
    x, y = tensor(4).detach(), tensor(4).detach()
    torch.testing.assert_close(graph(x, y), in_place(x, y))


@pytest.mark.filterwarnings("ignore")
def test_a_tracer_that_would_miss_the_work_is_refused(tensor):
    x = tensor(4).detach()
    attempts = [
        lambda: torch.jit.trace(into_new, (x, x)),
        lambda: make_fx(by_a_jit_function)(x, x),
        lambda: make_fx(captured)(x, x),
        lambda: make_fx(lambda x: torch.from_dlpack(cp.asarray(x) + 1))(x),
        lambda: make_fx(lambda x: wobble(4)(x, x, cp.zeros(4)))(x),
    ]
    for attempt in attempts:
        with pytest.raises(TypeError, match="PyTorch is tracing"):
            attempt()


def test_a_parameter_that_many_threads_share_has_the_same_gradient_each_time(tensor):
    def total(x, y):
        out = torch.empty_like(x)
        wobble(len(x))(x.detach(), y.expand(len(x)), out)
        shared(len(x))(y, out)
        return out.sum()

    @cp.kernel
    def shared(y, out):
        out[cp.idx] *= y[0]

    x = tensor(1500)
    assert torch.autograd.gradcheck(lambda y: total(x, y), tensor(1))


def test_large_gradients_start_from_zeros(tensor):
    x, y = tensor(1 << 17), tensor(1 << 17)
    for count in (len(x), len(x) - 1):
        out = torch.zeros_like(x)
        wobble(count)(x, y, out)
        found, expected = (torch.autograd.grad(z.sum(), (x, y)) for z in (out, (x.sin() * y)[:count]))
        torch.testing.assert_close(found, expected)
