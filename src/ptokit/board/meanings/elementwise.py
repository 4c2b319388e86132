from __future__ import annotations

import numpy as np

from ptokit.board.meaning import computes
from ptokit.board.numeric import like, widened

computes("pto.tabs")(lambda src, dst: np.abs(src, out=dst))
computes("pto.texp")(lambda src, dst: np.copyto(dst, np.exp(widened(src)), casting="unsafe"))
computes("pto.tadd")(lambda src0, src1, dst: np.add(src0, src1, out=dst))
computes("pto.tmul")(lambda src0, src1, dst: np.multiply(src0, src1, out=dst))
computes("pto.tadds")(lambda src, scalar, dst: np.add(src, like(src, scalar), out=dst))
computes("pto.tmuls")(lambda src0, scalar, dst: np.multiply(src0, like(src0, scalar), out=dst))
