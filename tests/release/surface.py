"""Print all that a program or a shell script can name in the installed clawhold, one a line."""

import inspect
import re

import clawhold
from clawhold.cli.main import clawhold as main


def arguments(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # It cannot be called, or is built into Python.
        return
    for place, each in enumerate(parameters):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name} takes {each.name} in place {place}"
        yield f"{name} takes {each.name}"
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} needs {each.name}"


def members(kind):
    """`dir` leaves out the fields that have no default, and what only an instance has."""
    found = set(dir(kind))
    for each in kind.__mro__:
        if each.__module__.startswith("clawhold"):
            found |= inspect.get_annotations(each).keys()
            if inspect.isfunction(init := vars(each).get("__init__")) and (
                init.__code__.co_filename.endswith(".py")  # A dataclass's has no source.
            ):
                found |= set(re.findall(r"self\.(\w+)(?::[^=]+)? = ", inspect.getsource(init)))
    return found


def library():
    for name in clawhold.__all__:
        value = getattr(clawhold, name)
        yield name
        yield from arguments(name, value)
        for member in members(value) if inspect.isclass(value) else ():
            if not member.startswith("_"):
                yield f"{name}.{member}"
                yield from arguments(f"{name}.{member}", getattr(value, member, None))


def flags(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {flag}" for flag in parameter.opts + parameter.secondary_opts)
        choices = getattr(parameter.type, "choices", ())
        yield from (f"{name} {parameter.opts[0]} {choice}" for choice in choices)
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


print(*library(), *flags("clawhold", main), sep="\n")
