"""Public Python names with their parameters, the command line and the variables."""

import argparse
import inspect
import re

import pyacl
from pyacl import acl, cli, pytest_plugin
from pyacl._toolkit import environment
from support.toolkit import ROOT


def parameters(function):
    """Its parameter list with defaults and without annotations, such as `(x, *, out=None)`."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(inspect.Signature(bare))


def public(module):
    """What a module offers, less the modules and classes that it imports for its own use."""
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and name != "annotations"
        and not inspect.ismodule(value)
        and (not inspect.isclass(value) or value is pyacl.AclError)
        and (not callable(value) or getattr(value, "__module__", "").startswith("pyacl"))
    }


def _class(name, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("pyacl")]
    yield f"{name} is a class of {cls.__mro__[len(own)].__name__}"
    members = {}
    for base in reversed(own):
        source = "".join(map(inspect.getsource, filter(inspect.isfunction, vars(base).values())))
        assigned = re.findall(r"\bself\.(\w+)(?::[^=\n]*)? = ", source)
        members |= dict.fromkeys([*assigned, *inspect.get_annotations(base)]) | vars(base)
    for member, value in members.items():
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function) and re.fullmatch(r"[a-z]\w*|__(?!annotate)\w+__", member):
            yield f"{name}.{member}{parameters(function)}"
        elif not member.startswith("_"):
            yield f"{name}.{member}"


def describe(name, value):
    if inspect.isclass(value):
        return list(_class(name, value))
    return [name + (parameters(value) if callable(value) else "")]


def packages():
    for name in pyacl.__all__:
        yield from describe(f"pyacl.{name}", getattr(pyacl, name))
    for module in (acl, acl.op, acl.rt, acl.util):
        for name, value in public(module).items():
            yield from describe(f"{module.__name__.removeprefix('pyacl.')}.{name}", value)


def _options(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from _options(f"{command} {name}", child)
        elif not isinstance(action, argparse._HelpAction):
            for option in action.option_strings:
                yield f"{command} {option}{'' if action.nargs == 0 else ' VALUE'}"


class _PytestParser(argparse.ArgumentParser):
    addoption = argparse.ArgumentParser.add_argument

    def getgroup(self, *_):
        return self


def command_line():
    yield from _options("pyacl", cli._parser())
    parser = _PytestParser()
    pytest_plugin.pytest_addoption(parser)
    yield from _options("pytest", parser)
    yield from (f"pytest fixture {name}" for name in vars(pytest_plugin) if name[:6] == "pyacl_")


def _variables(pattern, paths):
    return {name for path in paths for name in re.findall(pattern, path.read_text())}


def variables():
    """A variable is public if the code names it and the manual does too."""
    name = r"((?:PYACL|ASCEND)_[A-Z_]+)"
    sets = set(environment({}))
    named = _variables(f'"{name}"', [*ROOT.glob("libacl/**/*.c"), *ROOT.glob("pyacl/**/*.py")])
    documented = _variables(name, ROOT.glob("docs/*.md"))
    yield from (f"reads ${each}" for each in (named & documented) - sets)
    yield from (f"sets ${each}" for each in sets)
