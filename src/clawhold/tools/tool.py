"""A typed function as a tool. Its name, docstring and signature are all that is declared."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar, get_type_hints

import msgspec

from clawhold.errors import ToolError
from clawhold.lenient import Json

Context = TypeVar("Context")


class Tool(Generic[Context]):
    """Wraps a function whose first parameter is the caller's context. The model gives the rest."""

    def __init__(self, function: Callable[..., Awaitable[str]]) -> None:
        self.name = function.__name__
        self._function = function
        types = get_type_hints(function, include_extras=True)
        _, *parameters = inspect.signature(function).parameters.values()
        fields = [
            (p.name, types[p.name], msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters
        ]
        self._arguments = msgspec.defstruct(self.name, fields, forbid_unknown_fields=True)

    def describe(self) -> Json:
        """The tool as `tools/list` shows it."""
        _, schemas = msgspec.json.schema_components([self._arguments])
        return {
            "name": self.name,
            "description": inspect.getdoc(self._function),
            "inputSchema": {k: v for k, v in schemas[self.name].items() if k != "title"},
        }

    async def call(self, context: Context, arguments: Json) -> str:
        # Models often write null for an argument that they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            checked = msgspec.convert(given, self._arguments, strict=False)
        except msgspec.ValidationError as error:
            names = ", ".join(self._arguments.__struct_fields__) or "no arguments"
            raise ToolError(f"{error}. {self.name} takes: {names}.") from None
        return await self._function(context, **msgspec.structs.asdict(checked))
