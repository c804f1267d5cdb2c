"""What the installed headers declare and the libraries export."""

import functools
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from prototypes import read_functions
from support.toolkit import INCLUDE, LIB, compile_c, run

HEADERS = {str(path.relative_to(INCLUDE)): path for path in sorted(INCLUDE.rglob("*.h"))}
TEXTS = {
    name: re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    for name, path in HEADERS.items()
}


@functools.cache
def exports():
    """The libraries that define each symbol."""
    homes = defaultdict(list)
    for library in sorted(LIB.glob("*.so")):
        for line in run(["nm", "--dynamic", "--defined-only", library]).stdout.splitlines():
            name = line.split()[-1]
            if not name.startswith(("_", "pyacl_private_", "mstx", "hal")):
                homes[name].append(library.stem.removeprefix("lib"))
    return dict(homes)


@functools.cache
def functions():
    """Each function's prototype, and the headers that declare it."""
    found = {}
    for header, text in TEXTS.items():
        # Gives the reader the variadic functions too.
        plain = re.sub(r"\.\.\.\) __attribute__.*;", "... more);", text)
        for function in read_functions(plain):
            found.setdefault(function.name, (function, []))[1].append(header)
    return found


def _matches(pattern):
    flags = re.MULTILINE | re.DOTALL
    return [match for text in TEXTS.values() for match in re.findall(pattern, text, flags)]


def _members(body):
    return [" ".join(member.split()) for member in body.split(";")[:-1]]


def _evaluate(expressions):
    """The value of each C expression, by the compiler."""
    text = "".join(f'#include "{name}"\n' for name in HEADERS) + "int main(void) {\n"
    text += "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions) + "}\n"
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "values.c")
        source.write_text(text)
        output = run([compile_c([source], Path(folder, "values"), libraries=())]).stdout
    return dict(zip(expressions, map(int, output.split()), strict=True))


@functools.cache
def constants():
    """Each constant's value, and its enum or "#define"."""
    kinds = dict.fromkeys(_matches(r"^#define (\w*[^\W_]) +[^\s]"), "#define")
    for enum, body in _matches(r"^typedef enum (\w+) \{(.*?)\}"):
        kinds |= dict.fromkeys(re.findall(r"^\s*(\w+)", body, re.MULTILINE), enum)
    return {name: (value, kinds[name]) for name, value in _evaluate(list(kinds)).items()}


def types():
    for typedef in _matches(r"^typedef [^{;]*(?=;)"):
        yield " ".join(typedef.split())
    places = {}
    for struct, body in _matches(r"^(?:typedef )?struct (\w+) \{(.*?)\}"):
        places[f"sizeof({struct})"] = f"struct {struct} has bytes:"
        for member in _members(body):
            name = re.search(r"(\w+)(\[.*)?$", member)[1]
            places[f"offsetof({struct}, {name})"] = f"struct {struct} has {member} at"
    for expression, value in _evaluate(list(places)).items():
        yield f"{places[expression]} {value}"


def macros():
    for name, parameters in _matches(r"^#define (\w*[^\W_])\((.*?)\)"):
        yield f"#define {name}({parameters})"
    for result, name, parameters in _matches(r"^static inline .*?(\w+) (\w+)\(([^()]*)\) \{"):
        yield f"inline {result} {name}({' '.join(parameters.split())})"
