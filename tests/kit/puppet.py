"""A host whose every move the test makes."""

import asyncio

from clawhold import Answer, Host, SessionOpened
from clawhold.hosts.listing import Exchange, ListsSessions
from clawhold.hosts.process.strays import is_alive


class Played:
    """One turn that reached the puppet."""

    def __init__(self, turn):
        self.turn = turn
        self.text = turn.text
        self.prompt = turn.prompt
        self.moves = asyncio.Queue()
        self.is_over = asyncio.Event()
        self.was_cancelled = asyncio.Event()
        self.may_die = asyncio.Event()
        """Clear this to make a kill take as long as the test needs."""
        self.may_die.set()

    def emit(self, event_or_error):
        self.moves.put_nowait(event_or_error)

    async def call(self, tool, /, **arguments):
        """Call one of clawhold's tools, and return what the model would read."""
        params = {"name": tool, "arguments": arguments}
        response = await self.turn.answer_mcp({"id": 1, "method": "tools/call", "params": params})
        return response["result"]["content"][0]["text"]

    def answer(self, text="done"):
        self.emit(Answer(text))


class Puppet(Host):
    name = "Puppet"

    def __init__(self, **traits):
        vars(self).update(traits)
        self.played = []
        self.forgotten = []
        self._unseen = asyncio.Queue()

    async def next(self):
        return await asyncio.wait_for(self._unseen.get(), 20)

    @property
    def texts(self):
        return [played.text for played in self.played]

    async def forget(self, conversation):
        self.forgotten.append(conversation)

    async def run(self, turn):
        played = Played(turn)
        self.played.append(played)
        try:
            if self.remembers and (turn.copies_session or not turn.session):
                yield SessionOpened(f"session-{len(self.played)}")
            self._unseen.put_nowait(played)
            move = None
            while not isinstance(move, Answer):
                if isinstance(move := await played.moves.get(), BaseException):
                    raise move
                yield move
        except asyncio.CancelledError:
            played.was_cancelled.set()
            await played.may_die.wait()
            raise
        finally:
            played.is_over.set()


class Lister(Puppet, ListsSessions):
    def __init__(self):
        super().__init__(is_coding_agent=True, mounts_tools=True)
        self.listed = []
        self.exchange = Exchange()
        self.held = {}

    async def latest_sessions(self, folders):
        if isinstance(self.listed, Exception):
            raise self.listed
        return [each for each in self.listed if each.folder in folders]

    async def folder_of(self, session, workdir):
        return next((each.folder for each in self.listed if each.id == session), None)

    async def latest_anywhere(self, workdir):
        return self.listed

    async def last_exchange(self, session, workdir):
        return self.exchange

    async def holders(self, session):
        return [each for each in self.held.get(session, []) if is_alive(each.process)]
