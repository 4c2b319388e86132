"""Softmax over rows of 200 numbers, eight rows at a time. The last group may have fewer."""

import numpy as np

import ptokit.lang as pl

Rows = pl.Tensor[np.float32, :, 200]


@pl.kernel
def softmax(x: Rows, y: Rows):
    for i in pl.range(8 * pl.block_idx(), len(x), 8 * pl.block_num(), buffers=2):
        rows = x[i : i + 8].load()
        e = pl.exp(rows - rows.max(axis=1, keepdims=True))
        y[i : i + 8] = e / e.sum(axis=1, keepdims=True)


def main(arch="a3"):
    x = np.random.default_rng(0).standard_normal((100, 200), np.float32)
    y = np.empty_like(x)
    report = softmax(x, y, arch=arch, blocks=4)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
    return report


if __name__ == "__main__":
    print(main())
