"""How the compiler and the board ask a contract. The other files here hold each op to its own."""

from kit import assert_inside_contract, assert_outside_contract, both_targets, compile, error_of, kernel, kinds, tile

COMPARE = "pto.tcmp ins(%a, %a) outs(%m)"


@both_targets
def test_constant_sizes_are_refused_and_run_time_sizes_are_reported(arch):
    mask = tile(2, 32, "i8")
    assert_outside_contract(COMPARE, "2 rows of 256 bits for 2x512", arch, a=tile(2, 512), m=mask)
    assert_inside_contract(COMPARE, arch, a=tile(2, 512, valid="2x256"), m=mask)


def compare_columns(cols, before=""):
    body = f"""
    %a = pto.alloc_tile valid_row = %c2 valid_col = {cols} : {tile(2, 512, valid="?x?")}
    %m = pto.alloc_tile : {tile(2, 32, "i8")}
    {before}
    scf.for %i = %c0 to %c3 step %c1 {{
      pto.texpands ins(%c1_f32) outs(%a)
      {COMPARE}
    }}"""
    return kernel(body, "%n: index")


def test_a_constant_valid_operand_counts_as_a_constant():
    message = error_of(compare_columns("%c512"))
    assert all(part in message for part in ("2x512", "on A3 the library", "npu/a2a3/TCmp.hpp", "fix: give the mask"))


def test_a_tile_that_is_resized_is_left_to_the_board():
    program = compile(compare_columns("%c512", f"pto.set_validshape %a, %c2, %n : {tile(2, 512, valid='?x?')}"))
    assert kinds(program.run(256)) == []
    report = program.run(257)
    assert [(finding.kind, finding.count, finding.code) for finding in report.findings] == [("library-limit", 3, None)]
    assert not report.ok


def test_an_impossible_valid_shape_is_one_finding():
    assert kinds(compile(compare_columns("%n")).run(513)) == ["invalid-shape"]
