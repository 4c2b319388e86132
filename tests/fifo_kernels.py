"""A cube and a vector function joined by one FIFO, with any bodies."""

import kit

ACC = kit.tile(16, 32, space="acc", blayout="col_major", slayout="row_major", fractal=1024)
VEC = kit.tile(16, 32)
GM = "gm_slot_buffer = %ring : !pto.ptr<f32>"
BUFFERS = {1: [("c2v", "vec")], 2: [("v2c", "mat")], 3: [("c2v", "vec"), ("v2c", "mat")]}


def pair(cube, vector, *, mask=1, ring="slot_size = 2048", vector_ring=None, parameters="", memory=GM, local=True):
    """`ring` is the pipe's attributes, and `memory` its operand in global memory, or a list of one for each end.

    `%ring` is the first parameter. The pipe is initialised first, unless a body says where with INITIALIZE.
    """
    functions = []
    for kind, peer, body, attributes in ("cube", "vector", cube, ring), ("vector", "cube", vector, vector_ring or ring):
        own = memory if isinstance(memory, str) else memory[kind == "vector"]
        lines, operands = [], [own] * bool(own)
        for name, space in BUFFERS[mask] * local:
            if (space == "vec") == (kind == "vector"):
                where = f"size = 16384, location = #pto.address_space<{space}>, auto = true"
                lines.append(f'%{name} = pto.reserve_buffer {{name = "{name}", {where}}} -> i32')
            else:
                lines.append(f'%{name} = pto.import_reserved_buffer {{name = "{name}", peer_func = @{peer}}} -> i32')
            operands.append(f"{name}_consumer_buf = %{name} : i32")
        prologue, _, body = body.rpartition("INITIALIZE")
        init = f"pto.ai{kind[0]}_initialize_pipe {{dir_mask = {mask}, {attributes}}} ({', '.join(operands)})"
        functions.append(
            kit.kernel(
                "\n".join([prologue, *lines, init, body]),
                ", ".join(filter(None, ["%ring: !pto.ptr<f32>", parameters])),
                f"pto.kernel_kind = #pto.kernel_kind<{kind}>",
                kind,
            )
        )
    return "".join(functions)


def push(split=0, tile=ACC, options=""):
    return f"%t = pto.alloc_tile : {tile}\npto.tpush_to_aiv(%t : {tile}) {{split = {split}{options}}}"


def pop(split=0, tile=VEC, sizes=""):
    return f"%t = pto.tpop_from_aic{sizes} {{split = {split}}} -> {tile}\npto.tfree_from_aic {{split = {split}}}"


def epilogue(quant="no_convert", layout="nz2nd", relu="no_relu", slot_size=2048):
    modes = f"layout = {layout}, quant = {quant}, relu = {relu}"
    return f"slot_size = {slot_size}, nosplit = true, acc_push_epilogue = #pto.acc_push_epilogue<{modes}>"


def slot_view(rows=16, cols=32):
    """For a pipe whose entries are views: the start of a body, and the type of `%slot`."""
    view = f"!pto.tensor_view<{rows}x{cols}xf32>"
    made = f"%slot = pto.make_tensor_view %ring, shape = [%c{rows}, %c{cols}], strides = [%c32, %c1] : {view}"
    return f"{made}\nINITIALIZE\n", view
