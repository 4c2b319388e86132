"""Logic and shifts. A right shift keeps the sign unless the elements are unsigned."""

from __future__ import annotations

import numpy as np

from ptokit.board.meanings.elementwise import binary, unary

unary("tnot", np.invert)
binary("tand", np.bitwise_and)
binary("tor", np.bitwise_or)
binary("txor", np.bitwise_xor)
binary("tshl", np.left_shift)
binary("tshr", np.right_shift)
