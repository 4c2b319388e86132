"""The constants of PTO-BC v0. They are frozen: a form that an op gains later goes into a generic record.

file      MAGIC, u16 version, u16 flags, u32 length, then sections, each a u8 id, a u32 length and its content
module    u8 profile, u8 index width, attributes, globals (none), the functions' headers, the functions' regions
region    its blocks, each the types of its arguments and then its ops
op        u16 opcode, attributes, [u8 variant], immediates, operands, result types, regions
generic   u16 GENERIC, attributes, name, result types, operands, regions

Other numbers are LEB128, and a list starts with its length unless the opcode fixes it. Types and attribute
dictionaries are MLIR text, numbered from 1. Values are numbered within a function, results before regions.
"""

from __future__ import annotations

MAGIC = b"PTOBC\0"
STRINGS, TYPES, ATTRIBUTES, CONSTANTS, MODULE, DEBUG, EXTRA = 1, 2, 3, 4, 6, 7, 0x7F
INTEGER, FLOAT_BITS, INDEX_LIST, INTEGER_BITS = 1, 2, 3, 4  # the kinds of constant
GENERIC = 0xFFFF
# The format holds only a flat list of functions. Any other module travels as the one op of a function of this name.
CARRIER = "ptokit.module"
MASK_SLOTS = (1, 2, 0)  # which of alloc_tile's operands each bit of its mask stands for
BYTE_ATTRIBUTES = {  # stored as one byte each: the position of the value among its choices
    "arith.cmpi": ("predicate",),
    "pto.record_event": ("src_op", "dst_op", "event_id"),
    "pto.wait_event": ("src_op", "dst_op", "event_id"),
}

# Consecutive opcodes from a base, each `name/operands/results/regions` less its trailing zeros; `|` parts variants.
# A count of `*` is stored in the record. `@021` is three operands: the op's first, third and second.
# `lists` is one operand and two lists, and `mask` a byte that says which operands are there.
_TABLE = {
    (0x0000, "pto"): """
        get_block_idx/0/1 get_block_num/0/1 get_subblock_idx/0/1 get_subblock_num/0/1 make_tensor_view/lists/1
        partition_view/lists/1 section.cube/0/0/1|section.vector/0/0/1""",
    (0x1000, "pto"): """
        addptr/2/1 alloc_tile/mask/1 barrier/0 mgather/3 mscatter/3 record_event/0 tabs/2 tadd/3 taddc/4 tadds/3
        taddsc/4 tand/3 tands/3 tci/2 tcmp/3 tcmps/3 tcolexpand/2 tcolexpandadd/3 tcolexpanddiv/3 tcolexpandexpdif/3
        tcolexpandmax/3 tcolexpandmin/3 tcolexpandmul/3 tcolexpandsub/3 tcolmax/2 tcolmin/2 tcolprod/2 tcolsum/3
        tcvt/2 tdiv/3 tdivs/3 texp/2 texpands/2 textract/@0123 textract/@04123 tfillpad/2 tfillpad/2 tfillpad/2
        tfmod/3 tfmods/3 tgather/* tgatherb/3
        tgemv/3|tgemv.acc/4|tgemv.bias/4|tgemv.mx/5|tgemv.mx.acc/6|tgemv.mx.bias/6 tgetval/2/1 timg2col/2
        tinsert/@0123 tinsert/@04123 tload/2 tlog/2 tlrelu/3 tmatmul/3|tmatmul.acc/4|tmatmul.bias/4
        tmatmul.mx/5|tmatmul.mx.acc/6|tmatmul.mx.bias/6 tmax/3 tmaxs/3 tmin/3 tmins/3 tmov/@01 tmov/@021 tmrgsort/*
        tmul/3 tmuls/3 tneg/2 tnot/2 tor/3 tors/3 tpartadd/3 tpartmax/3 tpartmin/3 tpartmul/3 tprefetch/2 tprelu/4
        tquant/* trecip/2 trelu/2 trem/4 trems/4 treshape/1/1 trowexpand/2 trowexpandadd/3 trowexpandexpdif/*
        trowexpandmax/* trowexpandmin/* trowmax/3 trowmin/3 trowsum/3 trsqrt/* tscatter/@021 tsel/5 tsels/5
        tset_img2col_padding/1 tset_img2col_rpt/1 tsetfmatrix/1 tsethf32mode/2 tsettf32mode/2 tsetval/3 tshl/3
        tshls/3 tshr/3 tshrs/3 tsort32/* tsqrt/2 tstore/* tstore/@021 tsub/3 tsubc/4 tsubs/3 tsubsc/4
        trowexpandsub/* ttrans/3 ttri/2 txor/4 txors/4 wait_event/0 tprint/1 subview/*/1 trowexpanddiv/*
        trowexpandmul/* tdequant/4 taxpy/3 thistogram/3 tget_scale_addr/2 trowargmax/3 trowargmin/3 tcolargmax/3
        tcolargmin/3 tsync/* reserve_buffer/0/1 import_reserved_buffer/0/1 aic_initialize_pipe/*
        aiv_initialize_pipe/* tpush_to_aiv/1 tpush_to_aic/1 tpop_from_aic/*/1 tpop_from_aiv/*/1 tfree_from_aic/0
        tfree_from_aiv/0 set_validshape/3 tconcat/3 trowprod/3 initialize_l2g2l_pipe/*/1 initialize_l2l_pipe/*/1
        tpush/2 declare_tile/0/1 tpop/2 tfree/1 comm.tput/* comm.tget/* comm.tnotify/* comm.twait/* comm.ttest/*/1
        comm.tbroadcast/* comm.tgather/* comm.tscatter/* comm.treduce/* tpartargmax/6 tpartargmin/6 tscatter/@01
        fusion_region/0/*/1 yield/*""",
    (0x2000, "arith"): """
        addi/2/1 ceildivsi/2/1 cmpi/2/1 constant/0/1 index_cast/1/1 minui/2/1 muli/2/1 select/3/1 subi/2/1""",
    (0x4000, "scf"): "for/3/0/1 if/1/0/2 yield/*",
    (0x6000, "func"): "func/0 return/* call/*/*",
}


class Record:
    """The layout of one opcode, or of one of its variants. A count of None is stored in the record."""

    def __init__(self, opcode: int, variant: int | None, dialect: str, row: str) -> None:
        name, self.form, results, regions, *_ = *row.split("/"), "0", "0"
        self.opcode, self.variant, self.name = opcode, variant, f"{dialect}.{name}"
        self.slots = [int(digit) for digit in self.form[1:]] if self.form[0] == "@" else []
        self.operands = int(self.form) if self.form.isdigit() else len(self.slots) or None
        self.results = None if results == "*" else int(results)
        self.regions = int(regions)


def _records() -> dict[int, list[Record]]:
    return {
        opcode: [Record(opcode, i if "|" in rows else None, dialect, row) for i, row in enumerate(rows.split("|"))]
        for (base, dialect), table in _TABLE.items()
        for opcode, rows in enumerate(table.split(), base)
    }


RECORDS = _records()
