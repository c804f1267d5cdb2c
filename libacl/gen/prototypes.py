"""Reads the function prototypes of public headers."""

import re
from dataclasses import dataclass

STATUS_TYPES = ("aclError", "aclnnStatus", "HcclResult")


@dataclass(frozen=True)
class Parameter:
    type: str  # ends in a space or a star, so that type + name declares it
    name: str


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    comment: str

    def declaration(self, declarator: str | None = None) -> str:
        parameters = ", ".join(p.type + p.name for p in self.parameters) or "void"
        return f"{self.result}{declarator or self.name}({parameters})"


# A prototype that ends in an attribute, as a variadic one does, is left out.
_PROTOTYPE = re.compile(
    r"(?:^/\*(?P<comment>(?:(?!\*/).)*)\*/\n)?"
    r"^(?!typedef)(?P<result>\w[\w ]*[ *]+)(?P<name>\w+)\((?P<parameters>[^()]*)\);",
    re.MULTILINE | re.DOTALL,
)


def _parameter(text: str) -> Parameter:
    match = re.fullmatch(r"(.*[ *])(\w+)", " ".join(text.split()))
    if match is None:
        raise ValueError(f"a public parameter is a type and then a name, not {text!r}")
    return Parameter(match[1], match[2])


def read_functions(header_text: str) -> list[Function]:
    functions = []
    for match in _PROTOTYPE.finditer(header_text):
        texts = [] if match["parameters"] == "void" else match["parameters"].split(",")
        comment = re.sub(r"\n \*", "\n", match["comment"] or "").strip()
        functions.append(
            Function(match["name"], match["result"], tuple(map(_parameter, texts)), comment)
        )
    return functions
