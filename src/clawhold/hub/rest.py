"""The hub's REST API."""

import secrets
from collections.abc import Awaitable, Callable

from aiohttp import web

from clawhold.hub.world import AgentAccount, Code, Grant, User, World
from clawhold.lenient import Json, as_text, read_object

LARGEST_UPLOAD = 100 * 2**20


class _Refusal(Exception):
    def __init__(self, code: int, msg: str, next_action: str = "", status: int = 200) -> None:
        data = {"hint": msg, "next_action": next_action} if next_action else None
        self.response = web.json_response({"code": code, "msg": msg, "data": data}, status=status)


class _Call:
    def __init__(self, world: World, request: web.Request, body: Json) -> None:
        self._world = world
        self.request = request
        self.body = body
        self.device = request.headers.get("X-Device-Id", "")

    def agent(self) -> AgentAccount:
        token = self.request.headers.get("Authorization", "").removeprefix("Bearer ")
        if agent := self._world.authenticate(token):
            return agent
        raise _Refusal(
            40101 if self.request.path == "/media/upload" else 401, "bad token", status=401
        )


class Api:
    def __init__(self, world: World) -> None:
        self._world = world

    def routes(self) -> list[web.RouteDef]:
        posts = {
            "/v1/agents/connect/check": self._check,
            "/v1/agents/connect": self._connect,
            "/v1/auth/refresh": self._refresh,
            "/media/upload": self._upload,
        }
        gets = {
            "/v1/agents/me/owner": self._owner,
            "/v1/agents/me/group-settings": self._group_settings,
            "/v1/agents/{id}": self._agent,
            "/v1/users/{id}": self._user,
            "/v1/conversations/{id}": self._conversation,
        }
        return [
            *(web.post(path, self._enveloped(answer)) for path, answer in posts.items()),
            *(web.get(path, self._enveloped(answer)) for path, answer in gets.items()),
            web.get("/media/{key}", self._download),
        ]

    def _enveloped(
        self, answer: Callable[[_Call], Awaitable[Json | web.Response]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            is_form = request.content_type.startswith("multipart/")
            call = _Call(self._world, request, {} if is_form else read_object(await request.read()))
            await self._arrive(request, call.body)
            try:
                if not 0 < len(call.device.encode()) <= 128:
                    raise _Refusal(400, "X-Device-Id is missing or too long")
                data = await answer(call)
            except _Refusal as refusal:
                return refusal.response
            finally:
                self._world.announce_change()
            if isinstance(data, web.Response):
                return data
            return web.json_response({"code": 0, "msg": "ok", "data": data})

        return handle

    async def _arrive(self, request: web.Request, body: Json) -> None:
        self._world.requests.append((request.path, body))
        self._world.announce_change()
        if request.method == "GET" and (gate := self._world.switches.rest_gate):
            await gate.wait()

    def _saved_agent(self, call: _Call) -> AgentAccount | None:
        return next((a for a in self._world.agents if a.user.id == call.body.get("user_id")), None)

    async def _check(self, call: _Call) -> Json:
        code = self._world.codes.get(as_text(call.body.get("code")))
        status = "invalid"
        if code:
            status = "paired" if code.spent_by else "expired" if code.expired else "pending"
        answer: Json = {"pairable": status == "pending", "status": status}
        if code and code.agent and not code.spent_by:
            answer["bound_agent"] = True
        if user_id := as_text(call.body.get("user_id")):
            if saved := self._saved_agent(call):
                is_theirs = saved.owner is self._world.owner
                answer["user_id_status"] = "live" if is_theirs else "owner_mismatch"
            else:
                answer["user_id_status"] = "unknown" if user_id.startswith("usr_") else "invalid"
        return answer

    async def _connect(self, call: _Call) -> Json | web.Response:
        if errors := self._world.switches.pairing_errors:
            return web.json_response(errors.popleft())
        if not as_text(call.body.get("platform")).strip() or call.body.get("type") != "clawbot":
            raise _Refusal(400, "platform and type are required")
        code = self._usable_code(call)
        agent = code.agent = code.agent or self._agent_to_pair(call)
        code.spent_by = call.device
        grant = self._world.grant(agent, call.device)
        return {"agent": _describe_agent(agent), "conversation": {"id": agent.chat.id}} | _tokens(
            grant
        )

    def _usable_code(self, call: _Call) -> Code:
        code = self._world.codes.get(as_text(call.body.get("code")))
        if not code:
            raise _Refusal(16008, "no such code", "ask_owner_new_code")
        if code.expired:
            raise _Refusal(16023, "code expired", "ask_owner_new_code")
        if code.spent_by not in (None, call.device):
            raise _Refusal(16024, "code redeemed from another device", "reconnect")
        return code

    def _agent_to_pair(self, call: _Call) -> AgentAccount:
        if "user_id" not in call.body:
            return self._world.add_agent()
        saved = self._saved_agent(call)
        if not saved:
            raise _Refusal(16001, "no such agent")
        if saved.owner is not self._world.owner:
            raise _Refusal(16014, "the agent is another owner's", "stop")
        return saved

    async def _refresh(self, call: _Call) -> Json:
        world, switches = self._world, self._world.switches
        if switches.auth_outage:
            raise _Refusal(1, "auth service unavailable", status=503)
        if not (token := as_text(call.body.get("refresh_token"))):
            raise _Refusal(400, "refresh_token is required")
        grant = next((grant for grant in world.grants if grant.refresh == token), None)
        if not grant or grant.is_revoked or grant.device != call.device or not self._spend(grant):
            raise _Refusal(10003, "invalid refresh token")
        grant.successor = world.grant(grant.agent, call.device)
        if switches.lose_refresh_responses and call.request.transport:
            switches.lose_refresh_responses -= 1
            call.request.transport.abort()
        return _tokens(grant.successor)

    def _spend(self, grant: Grant) -> bool:
        """A refresh token works once, or up to twice more within the grace period."""
        if grant.rotated_at is None or grant.successor is None:
            grant.rotated_at = self._world.now()
            return True
        opens, closes = self._world.switches.refresh_grace or (1, 0)
        is_in_grace = opens <= self._world.now() - grant.rotated_at <= closes
        if not is_in_grace or grant.redeemed_again == 2 or grant.successor.rotated_at:
            return False
        grant.redeemed_again += 1
        grant.successor.is_revoked = True
        return True

    def _wrapped(self, kind: str, value: Json) -> Json:
        return value if self._world.switches.flat_objects else {kind: value}

    async def _owner(self, call: _Call) -> Json:
        owner = call.agent().owner
        locale = {"locale": owner.locale} if owner.locale else {}
        return self._wrapped("user", _describe_user(owner) | locale)

    async def _agent(self, call: _Call) -> Json:
        return self._wrapped("agent", _describe_agent(call.agent()))

    async def _user(self, call: _Call) -> Json:
        me, wanted = call.agent().user, call.request.match_info["id"]
        if user := (me if wanted == "me" else self._world.users.get(wanted)):
            return self._wrapped("user", _describe_user(user))
        raise _Refusal(404, "no such user")

    async def _conversation(self, call: _Call) -> Json:
        chat = self._world.chats.get(call.request.match_info["id"])
        if not chat or call.agent().user not in chat.members:
            raise _Refusal(404, "no such conversation")
        creator = chat.members[0]
        described = {
            "id": chat.id,
            "type": "group" if chat.is_group else "direct",
            "title": chat.title,
            "description": chat.description,
            "creator_id": creator.id,
            "participants": [
                {"user_id": user.id, "role": "owner" if user is creator else "member"}
                for user in chat.members
            ],
        }
        return self._wrapped("conversation", described)

    async def _group_settings(self, call: _Call) -> Json:
        me = call.agent().user
        chats = [chat for chat in self._world.chats.values() if me in chat.members]
        return {"settings": [{"conversation_id": c.id, **c.settings} for c in chats if c.settings]}

    async def _upload(self, call: _Call) -> Json:
        call.agent()
        part = (await call.request.post()).get("file")
        if not isinstance(part, web.FileField):
            raise _Refusal(40001, "no file part", status=400)
        with part.file:
            content = part.file.read()
        if not content:
            raise _Refusal(40002, "the file is empty", status=400)
        if len(content) > LARGEST_UPLOAD:
            raise _Refusal(41301, "the file is too big", status=413)
        return store_media(self._world, part.filename, part.content_type, content)

    async def _download(self, request: web.Request) -> web.Response:
        await self._arrive(request, {"authorization": request.headers.get("Authorization")})
        if (content := self._world.media.get(self._world.url + request.path)) is None:
            raise web.HTTPNotFound
        return web.Response(body=content)


def store_media(world: World, name: str, mime: str, content: bytes) -> Json:
    """Keep a file and return its fragment."""
    url = f"{world.url}/media/{secrets.token_hex(8)}"
    world.media[url] = content
    family = mime.partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "file"
    return {"kind": kind, "url": url, "name": name, "mime": mime, "size": len(content)}


def _tokens(grant: Grant) -> Json:
    return {"access_token": grant.access, "refresh_token": grant.refresh}


def _describe_user(user: User) -> Json:
    kind = "agent" if user.is_agent else "user"
    return {"id": user.id, "nickname": user.name, "avatar_url": "", "bio": "", "type": kind}


def _describe_agent(agent: AgentAccount) -> Json:
    ids = {"id": agent.id, "owner_id": agent.owner.id, "user_id": agent.user.id}
    return _describe_user(agent.user) | ids | {"type": "clawbot", "behavior": agent.behavior}
