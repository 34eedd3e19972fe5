"""Uploads and downloads."""

import secrets

from aiohttp import web

from clawhold.hub.api.envelope import GATEWAY, Call, Refusal, Routes, arrive
from clawhold.hub.world import World
from clawhold.lenient import Json

routes = Routes()

LARGEST_UPLOAD = 100 * 2**20


def store_media(world: World, name: str, mime: str, content: bytes) -> Json:
    """Keep a file and return its fragment."""
    url = f"{world.url}/media/{secrets.token_hex(8)}"
    world.media[url] = content
    family = mime.partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "file"
    return {"kind": kind, "url": url, "name": name, "mime": mime, "size": len(content)}


@routes.answers("POST", "/media/upload")
def upload(call: Call) -> Json:
    call.agent()
    if errors := call.world.switches.upload_errors:
        code = errors.popleft()
        raise Refusal(code, "the upload failed", status=code // 100)
    if not isinstance(part := call.body.get("file"), web.FileField):
        raise Refusal(40001, "no file part", status=400)
    with part.file:
        content = part.file.read()
    if not content:
        raise Refusal(40002, "the file is empty", status=400)
    if len(content) > LARGEST_UPLOAD:
        raise Refusal(41301, "the file is too big", status=413)
    return store_media(call.world, part.filename, part.content_type, content)


@routes.answers("POST", "/v1/files/upload-url")
def upload_lasting_image(call: Call) -> Json:
    stored = upload(call)
    if stored["kind"] != "image":
        del call.world.media[stored["url"]]
        raise Refusal(41501, "only images are taken", status=415)
    return {key: stored[key] for key in ("url", "mime", "size")}


@routes.get("/media/{key}")
async def download(request: web.Request) -> web.Response:
    world = request.app[GATEWAY].world
    await arrive(request, {"authorization": request.headers.get("Authorization")})
    if (content := world.media.get(world.url + request.path)) is None:
        raise web.HTTPNotFound
    return web.Response(body=content)
