import ast
from pathlib import Path

import clawhold


def test_every_class_says_what_it_is():
    package = Path(clawhold.__file__).parent
    docstrings = {
        f"{file.relative_to(package)}:{node.lineno} {node.name}": ast.get_docstring(node)
        for file in package.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ClassDef)
    }
    assert docstrings
    assert [place for place, docstring in docstrings.items() if not docstring] == []
