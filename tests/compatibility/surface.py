"""The public surface, as one fact a line. Run it to add the new facts to the lists:

    ./dev compatibility

It never removes a line. One that no longer holds is deleted by hand, in a commit that says why.
"""

import json
import re
import sys
from pathlib import Path

from compatibility import c_surface, python_surface
from compatibility.python_surface import parameters, public
from pyacl import api, ops
from support.toolkit import PREFIX, PYACL, run

HERE = Path(__file__).parent
PLAN = "GetWorkspaceSize"
PLAN_END = ", uint64_t *workspaceSize, aclOpExecutor **executor"
LAUNCH = "(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor, aclrtStream stream)"
PRIVATE_FILES = "__pycache__|/pyacl_torch_npu/|/pyacl_vllm/"

# What each list holds. It heads the file, after "# ".
LEGENDS = {
    "files": "The toolkit's files, less the headers that operators.txt names.",
    "functions": """prototype | headers | libraries | pyacl.api's parameters, unless they are C's.
        A name with no prototype is exported so that clients load.""",
    "operators": """Name(parameters of aclnnNameGetWorkspaceSize) | header | function of pyacl.ops.
        `Tensor x` is `const aclTensor *x`, and `Tensor& x` is `aclTensor *x`. Unless the line says
        otherwise, the launch has the usual prototype, ascendcl and opapi export both calls,
        pyacl.api has both with C's parameters, and pyacl.ops takes the inputs in snake case.
        `...` is its usual keywords: `stream`, and `out` unless it works in place.""",
    "types": "Constants, which pyacl.api has too unless the line says otherwise; types; macros.",
    "python": "Python's names, less those that the other lists give.",
    "usage": "Commands, options, variables, and the types that aclopExecuteV2 knows.",
}


def _prototype(function):
    return function.declaration().replace("... more", "...")


def _api_unless(name, usual, unclaimed):
    """Says nothing if pyacl.api has the function with the `usual` parameters."""
    function = unclaimed.pop(name, None)
    found = "absent" if function is None else parameters(function)
    return [] if found == f"({', '.join(usual)})" else [f"api {found}"]


def _function(name, unclaimed):
    function, headers = c_surface.functions()[name]
    libraries = c_surface.exports().get(name, ["not exported"])
    in_python = _api_unless(name, [p.name for p in function.parameters], unclaimed)
    return [_prototype(function), " ".join(headers), " ".join(libraries), *in_python]


def _snake(name):
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _wrapper(name, arguments, wrappers):
    """The function of pyacl.ops that is named after the operator, if there is one."""
    in_place = name.startswith("Inplace")
    key = (name.removeprefix("Inplace").lower(), in_place)
    each = next((w for w in wrappers if (w.replace("_", "").lower(), w[-1] == "_") == key), None)
    if each is None:
        return []
    inputs = [_snake(p.name) for p in arguments if in_place or not re.match(r"acl\w+ \*", p.type)]
    keywords = ", *, stream=None)" if in_place else ", *, out=None, stream=None)"
    found = parameters(wrappers.pop(each))
    if found == f"({', '.join(inputs)}{keywords}":
        return [each]
    return [each + found.replace(keywords, ", ...)")]


def _operator(name, unclaimed, wrappers):
    plan, headers = c_surface.functions()[name + PLAN]
    launch, launch_headers = c_surface.functions()[name]
    text = _prototype(plan).replace(PLAN_END, "").replace(PLAN, "")
    text = re.sub(r"const acl(\w+) \*", r"\1 ", text.removeprefix("aclnnStatus aclnn"))
    fields = [re.sub(r"\bacl(\w+) \*", r"\1& ", text), " ".join(headers).replace("aclnnop/", "")]
    arguments = plan.parameters[:-2]
    fields += _wrapper(name.removeprefix("aclnn"), arguments, wrappers)
    if (_prototype(launch), launch_headers) != (f"aclnnStatus {name}{LAUNCH}", headers):
        fields.append(f"{_prototype(launch)} in {' '.join(launch_headers)}")
    homes = {" ".join(c_surface.exports().get(call, ["no"])) for call in (name + PLAN, name)}
    fields += sorted(f"{each} export it" for each in homes if homes != {"ascendcl opapi"})
    fields += _api_unless(name + PLAN, [p.name for p in arguments], unclaimed)
    fields += _api_unless(name, [p.name for p in launch.parameters], unclaimed)
    return fields


def _constants(unclaimed):
    for name, (value, kind) in c_surface.constants().items():
        in_python = unclaimed.pop(name, "absent")
        yield f"{kind} {name} = {value}" + ("" if in_python == value else f" | api {in_python}")


def facts():
    """Each list's lines, as this build has them."""
    declared, unclaimed, wrappers = c_surface.functions(), public(api), public(ops)
    operators = sorted(name.removesuffix(PLAN) for name in declared if name.endswith(PLAN))
    plain = declared.keys() - {name + end for name in operators for end in ("", PLAN)}
    named = {f"include/{header}" for name in operators for header in declared[name][1]}
    files = {str(path.relative_to(PREFIX)) for path in PREFIX.rglob("*") if path.is_file()}
    op_types = json.loads(run([*PYACL, "info", "--json"]).stdout)["op_types"]

    found = {
        "files": {path for path in files - named if not re.search(PRIVATE_FILES, path)},
        "functions": {" | ".join(_function(name, unclaimed)) for name in plain}
        | {
            f"{name} | {' '.join(libraries)}"
            for name, libraries in c_surface.exports().items()
            if name not in declared
        },
        "operators": {" | ".join(_operator(name, unclaimed, wrappers)) for name in operators},
        "types": {*_constants(unclaimed), *c_surface.types(), *c_surface.macros()},
        "python": set(python_surface.packages()),
        "usage": {*python_surface.command_line(), *python_surface.variables()}
        | {f"type {name}" for name in op_types},
    }
    del unclaimed["AclError"]
    found["python"].add("pyacl.api.AclError")
    for module, rest in (("api", unclaimed), ("ops", wrappers)):
        for name, value in rest.items():
            found["python"].update(python_surface.describe(f"pyacl.{module}.{name}", value))
    return found


def listed(name, folder=HERE):
    lines = (folder / f"{name}.txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("# ")}


def add_new(found, folder=HERE):
    """Adds to the lists, and gives their lines that no longer hold."""
    for name, lines in found.items():
        legend = [f"# {line.strip()}" for line in LEGENDS[name].splitlines()]
        text = "\n".join([*legend, *sorted(lines | listed(name, folder))])
        (folder / f"{name}.txt").write_text(text + "\n")
    return [f"{name}.txt: {line}" for name in found for line in listed(name, folder) - found[name]]


if __name__ == "__main__":
    if gone := add_new(facts()):
        sys.exit("These no longer hold. Restore them, or delete their lines:\n" + "\n".join(gone))
