"""Many small matrix products as a generalised ufunc. Each thread multiplies one pair."""

import numpy as np

import cudapy as cp


@cp.guvectorize(["void(float32[:, :], float32[:, :], float32[:, :])"], "(m,n),(n,p)->(m,p)")
def matmul(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = 0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


def main():
    rng = np.random.default_rng(0)
    frames = rng.standard_normal((100_000, 3, 4), np.float32)
    poses = rng.standard_normal((100_000, 4, 4), np.float32)

    # Host arrays give a NumPy array.
    np.testing.assert_allclose(matmul(frames, poses), frames @ poses, atol=1e-5)

    # A device array keeps the result on its device. The one pose is broadcast over the batch.
    moved = matmul(cp.asarray(frames), poses[0])
    np.testing.assert_allclose(moved.numpy(), frames @ poses[0], atol=1e-5)
    print(f"{len(frames):,} products of shape {moved.shape[1:]} on {moved.device} agree with NumPy")


if __name__ == "__main__":
    main()
