"""A flag, a barrier or a signal may name only the pipes that its kind of core has."""

import kit
import pytest

CUBE, VECTOR = (f"pto.kernel_kind = #pto.kernel_kind<{kind}>" for kind in ("cube", "vector"))
VECTOR_WORK = f"%t = pto.alloc_tile : {kit.tile(1, 8)}\npto.texpands ins(%c1_f32) outs(%t)\n"
FENCE = "pto.fence.barrier_all #pto.fence_scope<gm>"


@pytest.mark.parametrize(
    ("op", "lacking", "having"),
    [
        ("pto.barrier <PIPE_FIX>", VECTOR, CUBE),
        ("pto.barrier <PIPE_V>", CUBE, VECTOR),
        ("pto.set_flag[<PIPE_MTE2>, <PIPE_M>, <EVENT_ID0>]", VECTOR, CUBE),
        ("pto.wait_flag[<PIPE_V>, <PIPE_MTE2>, <EVENT_ID0>]", CUBE, VECTOR),
        ("pto.barrier_sync[<TSTORE_ACC>]", VECTOR, CUBE),
        ("pto.set_intra_block <PIPE_MTE1>, 0", VECTOR, CUBE),
    ],
)
def test_a_pipe_that_the_core_lacks(op, lacking, having):
    assert "core does not have" in kit.error_of(kit.kernel(op, attributes=lacking), "a5", sync=False)
    assert kit.compile(kit.kernel(op, attributes=having), "a5", sync=False).cpp


def test_the_kind_follows_from_the_work_and_from_the_caller():
    said = "names PIPE_FIX, which a vector core does not have"
    assert said in kit.error_of(kit.kernel(VECTOR_WORK + "pto.barrier <PIPE_FIX>"))
    helper = kit.kernel("pto.barrier <PIPE_FIX>", attributes="", name="helper")
    assert said in kit.error_of(helper + kit.kernel("func.call @helper() : () -> ()", attributes=VECTOR))


@pytest.mark.parametrize(("attributes", "has_fix"), [("pto.entry", False), (VECTOR, False), (CUBE, True)])
def test_a_fence_names_the_fix_pipe_only_on_a_cube_core(attributes, has_fix):
    assert ("pipe_barrier(PIPE_FIX)" in kit.compile(kit.kernel(FENCE, attributes=attributes)).cpp) == has_fix
