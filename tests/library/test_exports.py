"""Whatever the public API names can be imported from `clawhold`."""

import ast
import importlib
import re
from pathlib import Path

import clawhold

PACKAGE = Path(clawhold.__file__).parent
INTERNAL = {"Agent.home", "Agent.limits", "Agent.pace", "Agent.stored", "Hub.gateway"}
"""Shared with the command line and the tests. The manual says that they are private."""


def definitions():
    """The package's classes, functions and type aliases, by their module and name."""
    found = {}
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(["clawhold", *file.relative_to(PACKAGE).with_suffix("").parts])
        for node in ast.parse(file.read_bytes()).body:
            match node:
                case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                    found[module, name] = node
                case ast.AsyncFunctionDef(name=name):
                    found[module, name] = node
                case ast.Assign(targets=[ast.Name(id=name)]) if is_type_name(name):
                    found[module, name] = node
    return found


def is_type_name(name):
    return name[0].isupper() and not name.isupper()


def is_public(owner, name):
    return not re.match("_[^_]", name) and f"{owner}.{name}" not in INTERNAL


def shown(node, owner=""):
    """The expressions and docstrings of a definition that its users see."""
    match node:
        case ast.ClassDef():
            for member in node.body:
                yield from shown(member, node.name)
        case ast.FunctionDef() | ast.AsyncFunctionDef() if is_public(owner, node.name):
            yield from (a.annotation for a in ast.walk(node.args) if isinstance(a, ast.arg))
            yield from (node.returns, ast.Constant(ast.get_docstring(node)))
            for statement in node.body if node.name == "__init__" else ():
                yield from shown(statement, owner)
        case ast.AnnAssign(target=ast.Name(id=name) | ast.Attribute(attr=name)):
            yield node.annotation if is_public(owner, name) else None
        case ast.Assign(targets=[ast.Attribute(attr=name)], value=ast.Call(func=made)):
            yield made if is_public(owner, name) else None
        case ast.Assign() if not owner:
            yield node.value
        case ast.Expr(value=ast.Constant()):
            yield node.value


def names_in(expression):
    for node in ast.walk(expression):
        match node:
            case ast.Attribute(value=ast.Name(id="asyncio" | "psutil")):
                continue
            case ast.Name(id=name) | ast.Attribute(attr=name):
                yield name
            case ast.Constant(value=str(text)):
                yield from re.findall(r"`(\w+)", text) or [text]


def test_every_type_that_the_public_api_names_is_exported():
    defined = definitions()
    homes = {}
    for module, name in defined:
        homes.setdefault(name, []).append(module)

    def place_of(name, user):
        """A docstring may name what its module does not import."""
        imported = getattr(importlib.import_module(user), name, None)
        modules = homes.get(name, [])
        if imported is not None:
            modules = [m for m in modules if getattr(importlib.import_module(m), name) is imported]
        return (modules[0], name) if modules else None

    missing, seen = {}, set()
    # A function may be exported under another name than its own.
    names = [n if n in homes else getattr(clawhold, n).__name__ for n in clawhold.__all__]
    waiting = [place_of(name, "clawhold") for name in names]
    while waiting:
        if (place := waiting.pop()) in seen:
            continue
        seen.add(place)
        module, name = place
        ancestors = getattr(getattr(importlib.import_module(module), name), "__mro__", ())
        waiting += {(base.__module__, base.__name__) for base in ancestors} & defined.keys()
        for expression in filter(None, shown(defined[place])):
            for named in filter(None, names_in(expression)):
                if is_type_name(named) and (home := place_of(named, module)):
                    waiting.append(home)
                    value = getattr(importlib.import_module(home[0]), named)
                    if getattr(clawhold, named, None) is not value:
                        missing[f"from {home[0]} import {named} as {named}"] = name
    assert ("clawhold.hub.world", "Switches") in seen
    assert not missing, "Add to clawhold/__init__.py:\n" + "\n".join(
        f"{line}  # {user} names it" for line, user in sorted(missing.items())
    )


def test_the_manual_names_every_switch_and_trait():
    manual = (Path(__file__).parents[2] / "docs" / "library.md").read_text()
    names = [*clawhold.Switches.__annotations__, *clawhold.Host.__annotations__]
    assert [name for name in names if f"`{name}`" not in manual] == []
