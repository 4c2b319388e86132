"""A BLAS written as tile kernels, with the vendor's interface and a NumPy one. See docs/blas.md."""

from ptokit.blas.arrays.level1 import asum, axpy, dot, nrm2, rot, scal
from ptokit.blas.auxiliary import destroy, get_stream, get_version, set_stream, set_workspace
from ptokit.blas.constants import Compute, DataType, Diag, Op, Side, Status, Uplo
from ptokit.blas.handle import Handle
from ptokit.blas.level1 import axpy_ex, caxpy, ccopy, cscal, csscal, cswap, saxpy, scalex, scopy, sscal, sswap
from ptokit.blas.recording import export
from ptokit.blas.reductions import cdotc, cdotu, dot_ex, iamax, isamax, isamin, sasum, scnrm2, sdot, snrm2, snrm2_ex
from ptokit.blas.rotations import csrot, rot_ex, srot, srotg, srotm, srotmg

__all__ = [
    "Compute",
    "DataType",
    "Diag",
    "Handle",
    "Op",
    "Side",
    "Status",
    "Uplo",
    "asum",
    "axpy",
    "axpy_ex",
    "caxpy",
    "ccopy",
    "cdotc",
    "cdotu",
    "cscal",
    "csrot",
    "csscal",
    "cswap",
    "destroy",
    "dot",
    "dot_ex",
    "export",
    "get_stream",
    "get_version",
    "iamax",
    "isamax",
    "isamin",
    "nrm2",
    "rot",
    "rot_ex",
    "sasum",
    "saxpy",
    "scal",
    "scalex",
    "scnrm2",
    "scopy",
    "sdot",
    "set_stream",
    "set_workspace",
    "snrm2",
    "snrm2_ex",
    "srot",
    "srotg",
    "srotm",
    "srotmg",
    "sscal",
    "sswap",
]
