"""What the types and constants of the public headers become in Python and in cffi."""

import re
from dataclasses import dataclass

_NUMBERS = {"bool": "bool", "float": "float", "double": "float", "int": "int", "size_t": "int"} | {
    f"{sign}int{bits}_t": "int" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Value:
    """A type that is passed by value."""

    lowered: str  # as cffi is told it; handles and addresses are uintptr_t, to take ints
    python: str

    @property
    def is_handle(self) -> bool:
        return self.lowered == "uintptr_t"


HANDLE = Value("uintptr_t", "int")
STRING = Value("const char *", "str")


def without_comments(text: str) -> str:
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def constants(text: str) -> dict[str, str]:
    """The numeric macros and enumerators, with their values as Python expressions."""
    text = without_comments(text)
    found = dict(re.findall(r"^#define (\w+) +(\S.*?) *$", text, re.MULTILINE))
    for body in re.findall(r"\benum\b[^{;]*\{([^}]*)\}", text):
        for entry in filter(str.strip, body.split(",")):
            name, _, value = map(str.strip, entry.partition("="))
            if not value:
                raise ValueError(f"give the public enumerator {name} its number")
            found[name] = value
    suffix = re.compile(r"\b(0x[0-9a-f]+|\d+)[ul]+\b", re.IGNORECASE)
    return {name: suffix.sub(r"\1", value) for name, value in found.items()}


class Types:
    def __init__(self, text: str) -> None:
        text = without_comments(text)
        values = {name: Value(name, python) for name, python in _NUMBERS.items()}
        values |= {"void*": HANDLE, "char*": STRING}
        values |= {f"{n}*": HANDLE for n in re.findall(r"typedef struct \w+ (\w+);", text)}
        values |= {
            f"{n}*": HANDLE for n in re.findall(r"typedef struct \w+ \{[^}]*\} (\w+);", text)
        }
        values |= dict.fromkeys(re.findall(r"typedef void \*(\w+);", text), HANDLE)
        values |= dict.fromkeys(re.findall(r"typedef \w+ \(\*(\w+)\)", text), HANDLE)
        values |= dict.fromkeys(re.findall(r"typedef enum[^}]*\} (\w+);", text), values["int"])
        # Bytes that only the runtime reads, as C declares them. A call may take them by value.
        sizes = constants(text)
        self.opaque = {
            name: f"typedef struct {{ char reserved[{sizes[size]}]; }} {name};"
            for size, name in re.findall(r"\{\s*char reserved\[(\w+)\];\s*\} (\w+);", text)
            if size in sizes
        }
        values |= {name: Value(name, "bytes") for name in self.opaque}
        # A union of one number is passed as that number.
        unions = re.findall(r"typedef union \w+ \{\s*(\w+) \w+;\s*\} (\w+);", text)
        values |= {name: values[member] for member, name in unions}
        self._values = values
        self._aliases = {new: old for old, new in re.findall(r"typedef (\w+) (\w+);", text)}

    def resolve(self, c_type: str) -> tuple[Value, int]:
        """The value that `c_type` is or points to, and the number of stars that lead to it."""
        name = re.sub(r"\bconst\b|[ *]", "", c_type)
        while name in self._aliases:
            name = self._aliases[name]
        stars = c_type.count("*")
        if stars and f"{name}*" in self._values:
            return self._values[f"{name}*"], stars - 1
        if name not in self._values:
            raise ValueError(f"python_types.py has no rule for the type {c_type.strip()!r}")
        return self._values[name], stars

    def lower(self, c_type: str) -> str:
        if c_type.strip() == "void":
            return "void"
        value, stars = self.resolve(c_type)
        return value.lowered + "*" * stars
