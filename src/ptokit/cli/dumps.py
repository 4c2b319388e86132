"""The IR between passes, for `--mlir-print-ir-after-all` and its family."""

from __future__ import annotations

import os

from ptokit.ir.printer import print_module
from ptokit.output import write_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ptokit.ir.nodes import Op
    from ptokit.passes.ptoas_flags import Settings


class Dumps:
    """The writer of the IR after each pass.

    Dumps go to `place` under the tree directory if there is one, and otherwise into `messages`.
    """

    def __init__(self, settings: Settings, place: str, messages: list[str]) -> None:
        self.flags = {flag.removeprefix("mlir-print-ir-"): value for flag, value in settings.items()}
        self.place = place
        self.messages = messages
        self.steps: list[str] = []
        self.module: Op | None = None
        self.text = ""

    def after_pass(self, step: str, module: Op) -> None:
        before, self.text = self.text, print_module(module, self.flags.get("mlir-print-op-generic", False))
        self.module = module
        if before and self._wanted("before", step):
            self._dump(f"Before {step}", f"{step}_before", before)
        left_out = self.flags.get("after-failure") or (self.flags.get("after-change") and self.text == before)
        if self._wanted("after", step) and not left_out:
            self._dump(f"After {step}", step, self.text)
        self.steps.append(step)

    def after_failure(self) -> None:
        if self.module and self.flags.get("after-failure"):
            # Only the generic form can show what a pass has left half done.
            self._dump("After Failure", "failure", print_module(self.module, generic=True))

    def after_success(self) -> None:
        for step in self.flags.get("before", []) + self.flags.get("after", []):
            if step not in self.steps:
                self.messages.append(f"ptoas: warning: no pass {step!r} to dump; these ran: {', '.join(self.steps)}")

    def _wanted(self, when: str, step: str) -> bool:
        return bool(self.flags.get(f"{when}-all")) or step in self.flags.get(when, ())

    def _dump(self, title: str, stem: str, text: str) -> None:
        text = f"// -----// IR Dump {title} //----- //\n{text}"
        if root := self.flags.get("tree-dir"):
            folder = os.path.join(root, self.place)
            os.makedirs(folder, exist_ok=True)
            write_output(os.path.join(folder, f"{len(self.steps)}_{stem}.mlir"), text)
        else:
            self.messages.append(text)
