"""A chip program as PyPTO hands it to the runtime: the generated files, read at once and compiled on first use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ptokit.cases.files import DISK, Files
from ptokit.passes.options import Options
from ptokit.passes.pipeline import MAX_SOURCE_CHARACTERS
from ptokit.program import Program
from ptokit.pypto.cpp.lexer import CppSource
from ptokit.pypto.folder import MAX_CPP_BYTES
from ptokit.pypto.runtime.chips import Chip, ChipCode
from ptokit.pypto.standin.compiler import SourceFile
from ptokit.pypto.standin.refusals import StandIn, Unsupported

ArgDirection = IntEnum("ArgDirection", "SCALAR IN OUT INOUT", start=0)
_COLLECTIVE = "builtin.tensor."


class CoreCallable(NamedTuple):
    """A kernel: the path of its wrapper."""

    path: Path

    @staticmethod
    def build(signature: Sequence[ArgDirection], binary: bytes) -> CoreCallable:
        return CoreCallable(Path(SourceFile.of(binary).path))


class Collective(NamedTuple):
    """One of PyPTO's host collectives. Its `variant` is a reduction such as "sum", or a root such as "root0"."""

    name: str
    variant: str
    arch: str


class ChipCallable(StandIn):
    """`files` holds the orchestration, the wrappers and the modules, since their folder may be gone by the run."""

    def __init__(
        self,
        arch: str,
        signature: Sequence[ArgDirection],
        orchestration: Path,
        wrappers: dict[int, Path],
        files: dict[Path, bytes],
    ) -> None:
        self.arch, self.signature = arch, list(signature)
        self.orchestration, self.wrappers, self.files = orchestration, wrappers, files
        self.name, self.root = orchestration.stem, orchestration.parent.parent
        self.modules = [path for path in files if path.suffix == ".pto"]

    @staticmethod
    def build(
        signature: Sequence[ArgDirection],
        func_name: str,
        binary: bytes,
        children: Iterable[tuple[int, CoreCallable]],
        config_name: str = "",
    ) -> ChipCallable | Collective:
        source, wrappers = SourceFile.of(binary), {id_: kernel.path for id_, kernel in children}
        orchestration = Path(source.path)
        root = orchestration.parent.parent
        if root.name.startswith(_COLLECTIVE):  # as in builtin.tensor.allreduce__sum__fp32
            name, _, rest = root.name.removeprefix(_COLLECTIVE).partition("__")
            return Collective(name, rest.partition("__")[0], source.arch)
        modules = DISK.matching(str(root), "ptoas/*.pto")
        for path in wrappers.values():
            if not modules or path.parent.parent != root / "kernels":
                raise Unsupported(f"the kernel {path}, which is written in C++")
        files = {path: DISK.read(str(path), MAX_CPP_BYTES) for path in [orchestration, *wrappers.values()]}
        files |= {Path(path): DISK.read(path, MAX_SOURCE_CHARACTERS) for path in modules}
        return ChipCallable(source.arch, signature, orchestration, wrappers, files)

    @cached_property
    def chip(self) -> Chip:
        files = Files({str(path): content for path, content in self.files.items()})

        def source(path: Path) -> CppSource:
            return CppSource(files.read_text(str(path), MAX_CPP_BYTES), str(path))

        code = ChipCode.parse(source(self.orchestration), {id_: source(path) for id_, path in self.wrappers.items()})
        programs = [Program(self.files[path], str(path), Options(self.arch, None, "flags")) for path in self.modules]
        return Chip(self.name, code, programs)
