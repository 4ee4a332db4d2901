"""A PyTorch operation whose forward and backward passes are cudapy kernels.

The kernels take the tensors as they are: on their device, in PyTorch's current stream, and without a copy.
"""

import math

import torch

import cudapy as cp


def sigmoid(x):
    return 1.0 / (1.0 + math.exp(-x))


@cp.kernel
def swish_forward(x, y):
    y[cp.idx] = x[cp.idx] * sigmoid(x[cp.idx])


@cp.kernel
def swish_backward(x, grad_y, grad_x):
    i = cp.idx
    s = sigmoid(x[i])
    grad_x[i] = grad_y[i] * s * (1.0 + x[i] * (1.0 - s))


class Swish(torch.autograd.Function):
    """x * sigmoid(x). The backward pass recomputes the sigmoid, so only x is saved."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        y = x.new_empty(x.shape)
        swish_forward(x.numel())(x.reshape(-1), y.view(-1))
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad_y):
        (x,) = ctx.saved_tensors
        grad_x = x.new_empty(x.shape)
        swish_backward(x.numel())(x.reshape(-1), grad_y.reshape(-1), grad_x.view(-1))
        return grad_x


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.linspace(-4, 4, 100_000, device=device, requires_grad=True)
    (ours,) = torch.autograd.grad(Swish.apply(x).sum(), x)
    (theirs,) = torch.autograd.grad(torch.nn.functional.silu(x).sum(), x)
    torch.testing.assert_close(ours, theirs)
    print(
        f"On {device}, the gradient differs from PyTorch's own by at most {(ours - theirs).abs().max():.1e}."
    )


if __name__ == "__main__":
    main()
