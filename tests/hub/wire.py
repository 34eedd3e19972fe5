"""A client made of frames written out by hand, with none of clawhold's client code."""

CONNECT = """{"version":"2","event":"connect","trace_id":"c-1","emitted_at":1,"payload":{
 "token":"TOKEN","nonce":"NONCE","device_id":"dev-1","client_version":"0.1.0","protocol_version":2,
 "capabilities":{"multi_device":false,"device_replay":true}}}"""
SEND = """{"version":"2","event":"message.send","trace_id":"s-1","emitted_at":1,"chat_id":"CHAT",
 "payload":{"message_id":"msg-1","message_mode":"normal","message":{
  "body":{"fragments":[{"kind":"text","text":"h\\u0000i","odd":1}]},
  "context":{"mentions":[],"reply":null}}}}"""
PING = '{"version":"2","event":"ping","trace_id":"p-1","emitted_at":42,"payload":{}}'
META_EVENTS = ('"device_replay"', '"chat_meta_events":true,"device_replay"')
RELIABLE = ('"device_replay"', '"reliable_delivery_v2":true,"device_replay"')


class Client:
    def __init__(self, hub, session):
        self.hub = hub
        self.session = session

    async def post(self, path, device="install-1", **body):
        headers = {"X-Device-Id": device}
        async with self.session.post(self.hub.url + path, json=body, headers=headers) as response:
            return await response.json()

    async def call(self, method, path, **body):
        """An authorised call. `status` then holds its HTTP status."""
        headers = {"X-Device-Id": "install-1", "Authorization": f"Bearer {self.token}"}
        content = {"data": body["form"]} if "form" in body else {"json": body or None}
        url = self.hub.url + path
        async with self.session.request(method, url, headers=headers, **content) as response:
            self.status = response.status
            return await response.json()

    async def data(self, method, path, **body):
        answer = await self.call(method, path, **body)
        assert answer["code"] == 0, answer
        return answer["data"]

    async def join(self):
        self.paired = (await self.pair(self.hub.new_code()))["data"]
        self.token = self.paired["access_token"]
        return self

    async def pair(self, code, **more):
        return await self.post(
            "/v1/agents/connect", code=code, platform="x", type="clawbot", **more
        )

    async def connect(self, *edits, **options):
        """Returns the answer to `connect`, which `edits` may change first."""
        self.socket = await self.session.ws_connect(self.hub.socket_url, **options)
        challenge = await self.socket.receive_json()
        assert (challenge["event"], challenge["trace_id"]) == ("connect.challenge", "challenge")
        text = CONNECT
        for old, new in (*edits, ("TOKEN", self.token), ("NONCE", challenge["payload"]["nonce"])):
            text = text.replace(old, new)
        await self.socket.send_str(text)
        return await self.socket.receive_json()

    async def answers_to(self, *texts):
        """Every frame up to the pong for a ping that follows `texts`."""
        for text in (*texts, PING):
            await self.socket.send_str(text.replace("CHAT", self.hub.agent.chat.id))
        frames = []
        while (frame := await self.socket.receive_json())["event"] != "pong":
            frames.append(frame)
        assert (frame["trace_id"], frame["emitted_at"]) == ("p-1", 42)
        return frames

    async def replayed(self, *edits):
        await self.connect(*edits)
        frames = await self.answers_to()
        assert frames[-1]["event"] == "replay.done"
        return [f["payload"]["message_id"] for f in frames[:-1]]
