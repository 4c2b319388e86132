"""Kernels of any size, for the benchmarks."""

TILES = 24
HEAD = """\
!t = !pto.tile_buf<vec, 8x64xf32>
!v = !pto.tensor_view<?x?xf32>
!p = !pto.partition_tensor_view<8x64xf32>
func.func @kernel(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) attributes {pto.entry} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %rows = arith.constant 1000000 : index
  %xv = pto.make_tensor_view %x, shape = [%rows, %c64], strides = [%c64, %c1] : !v
  %yv = pto.make_tensor_view %y, shape = [%rows, %c64], strides = [%c64, %c1] : !v
"""


def group(name, row, a, b):
    """Four tile ops: y = 2 * x * x on the eight rows from `row`."""
    return f"""\
  %x{name} = pto.partition_view %xv, offsets = [{row}, %c0], sizes = [%c8, %c64] : !v -> !p
  %y{name} = pto.partition_view %yv, offsets = [{row}, %c0], sizes = [%c8, %c64] : !v -> !p
  pto.tload ins(%x{name} : !p) outs({a} : !t)
  pto.tadd ins({a}, {a} : !t, !t) outs({b} : !t)
  pto.tmul ins({a}, {b} : !t, !t) outs({b} : !t)
  pto.tstore ins({b} : !t) outs(%y{name} : !p)
"""


def looped():
    """Four tile ops in each of n trips."""
    tiles = "  %a = pto.alloc_tile : !t\n  %b = pto.alloc_tile : !t\n"
    loop = "  scf.for %i = %c0 to %n step %c1 {\n  %row = arith.muli %i, %c8 : index\n"
    return f"{HEAD}{tiles}{loop}{group('p', '%row', '%a', '%b')}  }}\n  return\n}}\n"


def unrolled(tile_ops, depth=0):
    """That many tile ops in the text, in nests of `depth` loops with 25 groups of four on each level."""
    parts, level = [HEAD, *(f"  %t{i} = pto.alloc_tile : !t\n" for i in range(TILES))], 0
    for i in range(tile_ops // 4):
        if depth and i % 25 == 0:
            if level == depth:
                parts.append("  }\n" * level)
                level = 0
            parts.append(f"  scf.for %i{i} = %c0 to %n step %c1 {{\n")
            level += 1
        parts.append(f"  %r{i} = arith.constant {8 * i} : index\n")
        parts.append(group(i, f"%r{i}", f"%t{2 * i % TILES}", f"%t{(2 * i + 1) % TILES}"))
    return "".join([*parts, "  }\n" * level, "  return\n}\n"])


def resized(shrinks):
    """Each of n trips loads and stores the end of a row, which is shorter or longer than on the trip before."""
    tile, part = "!pto.tile_buf<vec, 1x32768xf32, valid=?x?>", "!pto.partition_tensor_view<?x?xf32>"
    return f"""{HEAD}
  %row = pto.make_tensor_view %x, shape = [%c1, %n], strides = [%n, %c1] : !v
  scf.for %i = %c0 to %n step %c1 {{
    %size = {"arith.subi %n, %i" if shrinks else "arith.addi %i, %c1"} : index
    %start = arith.subi %n, %size : index
    %t = pto.alloc_tile valid_row = %c1 valid_col = %size : {tile}
    %end = pto.partition_view %row, offsets = [%c0, %start], sizes = [%c1, %size] : !v -> {part}
    pto.tload ins(%end : {part}) outs(%t : {tile})
    pto.tstore ins(%t : {tile}) outs(%end : {part})
  }}
  return
}}
"""


def chained(branches):
    """That many `scf.if`s, each of which yields a new tile or the one that the branch before it gave."""
    tile, part = "!pto.tile_buf<vec, 1x8xf32>", "!pto.partition_tensor_view<1x8xf32>"
    links = [
        f"""  %bound{i} = arith.constant {i} : index
  %taken{i} = arith.cmpi sgt, %n, %bound{i} : index
  %t{i + 1} = scf.if %taken{i} -> ({tile}) {{
    %new = pto.alloc_tile : {tile}
    pto.tadd ins(%t{i}, %t{i} : {tile}, {tile}) outs(%new : {tile})
    scf.yield %new : {tile}
  }} else {{
    scf.yield %t{i} : {tile}
  }}
"""
        for i in range(branches)
    ]
    return f"""{HEAD}
  %p = pto.partition_view %xv, offsets = [%c0, %c0], sizes = [%c1, %c8] : !v -> {part}
  %t0 = pto.alloc_tile : {tile}
  pto.tload ins(%p : {part}) outs(%t0 : {tile})
{"".join(links)}
  pto.tstore ins(%t{branches} : {tile}) outs(%p : {part})
  return
}}
"""


def puts(count):
    """That many puts in one block, through a staging tile whose valid shape is set at run time."""
    tile = "!pto.tile_buf<vec, 8x64xf32, valid=?x?>"
    put = f"  pto.comm.tput(%to, %from, buf(%t) : !p, !p, {tile})\n"
    return f"""{HEAD}
  %from = pto.partition_view %xv, offsets = [%c0, %c0], sizes = [%c8, %c64] : !v -> !p
  %to = pto.partition_view %yv, offsets = [%c0, %c0], sizes = [%c8, %c64] : !v -> !p
  %t = pto.alloc_tile valid_row = %c8 valid_col = %c64 : {tile}
{put * count}
  return
}}
"""
