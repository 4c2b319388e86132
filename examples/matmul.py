"""c = a @ b for any sizes, in float16 with float32 sums. The blocks share out the tiles of c."""

import numpy as np

import ptokit.lang as pl

Halves, Floats = pl.Tensor[np.float16, :, :], pl.Tensor[np.float32, :, :]


@pl.kernel
def matmul(a: Halves, b: Halves, c: Floats, *, rows=128, cols=256, depth=256):
    assert a.shape[1] == len(b)
    across = pl.cdiv(c.shape[1], cols)
    for tile in range(pl.block_idx(), pl.cdiv(c.shape[0], rows) * across, pl.block_num()):
        i, j = tile // across * rows, tile % across * cols
        total = pl.zeros((rows, cols))
        for k in pl.range(0, a.shape[1], depth, buffers=2):  # the next loads overlap this product
            total += a[i : i + rows, k : k + depth] @ b[k : k + depth, j : j + cols]
        c[i : i + rows, j : j + cols] = total


def main(arch="a3", m=500, n=1000, k=8000):
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, np.float32).astype(np.float16) for shape in [(m, k), (k, n)])
    c = np.empty((m, n), np.float32)
    report = matmul(a, b, c, arch=arch, blocks=16)
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), atol=1e-2)
    return report


if __name__ == "__main__":
    print(main())
