"""y = 2 x + 1 on 20 rows of 64, eight at a time, and a way to run it, or any kernel, as a case."""

import json

import kit
import numpy as np

from ptokit.cli import pto

TILE = kit.tile(8, 64, valid="?x64")
PART = "!pto.partition_tensor_view<?x64xf32>"
VIEW = "!pto.tensor_view<?x?xf32>"
X = np.random.default_rng(0).uniform(1, 2, (20, 64)).astype(np.float32)
Y = 2 * X + 1


def kernel(rows=20, scale="%c2_f32", source="%i", addresses=None):
    at = [f"addr = %c{address}_i64" for address in addresses] if addresses else ["", ""]
    return kit.kernel(
        f"""
        %xv = pto.make_tensor_view %x, shape = [%c{rows}, %c64], strides = [%c64, %c1] : {VIEW}
        %yv = pto.make_tensor_view %y, shape = [%c{rows}, %c64], strides = [%c64, %c1] : {VIEW}
        scf.for %i = %c0 to %c{rows} step %c8 {{
          %left = arith.subi %c{rows}, %i : index
          %n = arith.minsi %left, %c8 : index
          %early = arith.minsi %i, %c12 : index
          %xp = pto.partition_view %xv, offsets = [{source}, %c0], sizes = [%n, %c64] : {VIEW} -> {PART}
          %yp = pto.partition_view %yv, offsets = [%i, %c0], sizes = [%n, %c64] : {VIEW} -> {PART}
          %a = pto.alloc_tile {at[0]} valid_row = %n : {TILE}
          %b = pto.alloc_tile {at[1]} valid_row = %n : {TILE}
          pto.tload ins(%xp) outs(%a)
          pto.texpands ins(%c1_f32) outs(%b)
          pto.tmuls ins(%a, {scale}) outs(%a)
          pto.tadd ins(%a, %b) outs(%b)
          pto.tstore ins(%b) outs(%yp)
        }}""",
        "%x: !pto.ptr<f32>, %y: !pto.ptr<f32>",
    )


def write_case(folder, text, inputs, goldens, flags=("--enable-insert-sync",), tolerance=1e-6, **keys):
    """The kernel takes `inputs` in order, where an array is a buffer, and anything else stands as it is in a case."""
    arrays = {name: value.ravel() for name, value in inputs.items() if isinstance(value, np.ndarray)}
    args = [
        {"buffer": name, "dtype": f"{value.dtype.kind}{8 * value.itemsize}"} if name in arrays else value
        for name, value in inputs.items()
    ]
    outputs = [{"buffer": name, "atol": tolerance, "rtol": tolerance} for name in goldens]
    (folder / "k.pto").write_text(text)
    np.savez(folder / "k.npz", **arrays, **{f"golden_{name}": golden.ravel() for name, golden in goldens.items()})
    case = {"kernel": "k.pto", "flags": flags, "args": args, "outputs": outputs} | keys
    (folder / "k.json").write_text(json.dumps(case))
    return folder / "k.json"


def case(folder, text=None, **options):
    return write_case(folder, text or kernel(), {"x": X, "y": np.zeros_like(X)}, {"y": Y}, **options)


def run(capsys, *words, status=0):
    """What `pto run` prints: parsed, with --json, and the complaint, if the input is unusable."""
    got = pto.run(["run", *map(str, words)])
    out, err = capsys.readouterr()
    assert got == status, out + err
    return err if status == 2 else json.loads(out) if "--json" in words else out
