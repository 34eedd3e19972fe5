"""A chat in the terminal, in which one can type while replies come in."""

import asyncio
import contextlib
import logging
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator

from prompt_toolkit import PromptSession
from prompt_toolkit.patch_stdout import patch_stdout
from prompt_toolkit.styles import Style
from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from clawhold.cli.cast import HELP, Cast
from clawhold.cli.common import plain
from clawhold.errors import SetupError
from clawhold.hub.hub import Hub
from clawhold.hub.world import Card, Sent

_STYLE = Style.from_dict({"prompt": "bold ansigreen", "bottom-toolbar": "noreverse italic"})


class _Notes(logging.Handler):
    """Shows logged warnings as notes in the terminal chat."""

    def __init__(self, terminal: "Terminal") -> None:
        super().__init__(logging.WARNING)
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        self._terminal.note(record.getMessage())


class Terminal:
    """Shows what the agent sends, and passes on what is typed."""

    def __init__(self, hub: Hub, cast: Cast) -> None:
        self.is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self.log_handler = _Notes(self)
        self._hub = hub
        self._cast = cast
        self._console = Console(highlight=False, soft_wrap=not self.is_interactive)
        self._prompt: PromptSession[str] | None = None
        self._typed: dict[str, str] = {}
        self._messages_shown = self._reactions_shown = 0
        self._cards_shown: list[Card] = []

    def note(self, text: str) -> None:
        self._console.print(Text(plain(text), "dim"))

    @contextlib.asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        """Print what the agent does, as it happens."""

        async def follow() -> None:
            while True:
                self._show_news()
                await self._hub.changed()

        follower = asyncio.create_task(follow())
        try:
            yield
        finally:
            follower.cancel()
            self._show_news()

    async def converse(self) -> None:
        """Send each line, until the input ends."""
        self._show_news()
        lines = self._keyboard() if self.is_interactive else _piped_lines()
        async with contextlib.aclosing(lines):
            async for line in lines:
                if line.strip() == ":quit":
                    return
                if line.strip() == ":help":
                    self.note(HELP)
                elif line.strip():
                    self.type(line)

    def type(self, line: str) -> None:
        if not self.is_interactive:
            self._show_news()
            self._console.print(Text(f"you: {plain(line)}"))
        try:
            self._typed[self._cast.speak(line)] = line
        except SetupError as error:
            self.note(str(error))

    async def _keyboard(self) -> AsyncGenerator[str, None]:
        self._prompt = PromptSession("you  › ", style=_STYLE, bottom_toolbar=self._typing_line)
        with patch_stdout(raw=True), contextlib.suppress(EOFError, KeyboardInterrupt):
            while True:
                yield await self._prompt.prompt_async(handle_sigint=False)

    def _typing_line(self) -> str:
        return f"{self._hub.agent.user.name} is typing…" if any(self._hub.typing.values()) else " "

    def _show_news(self) -> None:
        for sent in self._hub.sent[self._messages_shown :]:
            self._show(sent)
        for reaction in self._hub.reactions[self._reactions_shown :]:
            target = self._typed.get(reaction.message_id, "a message")
            self.note(f"{self._hub.agent.user.name} reacted with {reaction.emoji} to: {target}")
        self._messages_shown, self._reactions_shown = len(self._hub.sent), len(self._hub.reactions)
        self._show_cards()
        if self._prompt:
            self._prompt.app.invalidate()

    def _show_cards(self) -> None:
        shown, self._cards_shown = self._cards_shown, list(self._hub.cards)
        for card in shown:
            if card not in self._hub.cards:
                self.note(f"Permission card for {card.operation}: {card.outcome}.")
        for card in self._hub.cards:
            if card not in shown:
                asking = f"{card.agent.user.name} asks for {card.operation}"
                self.note(f"Permission card: {asking} ({card.call}). Type :allow or :refuse.")

    def _show(self, sent: Sent) -> None:
        speaker, chat = self._hub.agent.user.name, self._hub.chats[sent.chat_id]
        if chat is not self._hub.agent.chat:
            speaker += f" in {chat.title}" if chat.is_group else f" to {chat.members[0].name}"
        files = [
            f"[{part.get('kind')}: {part.get('name')}, {part.get('size')} bytes] {part['url']}"
            for part in sent.fragments
            if "url" in part
        ]
        if not self.is_interactive:
            self._console.print(Text(plain(f"{speaker}: {' '.join([sent.text, *files]).strip()}")))
            return
        bodies: list[RenderableType] = [Markdown(plain(sent.text))] if sent.text else []
        row = Table.grid(padding=(0, 1))
        for body in bodies + [Text(plain(file)) for file in files]:
            row.add_row(Text(f"{speaker} ›", "bold cyan"), body)
        self._console.print(row)


async def _piped_lines() -> AsyncGenerator[str, None]:
    """Read in a thread of its own: a file cannot be awaited, and an executor would block exit."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()

    def read() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(lines.put_nowait, line.rstrip("\n"))
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        yield line
