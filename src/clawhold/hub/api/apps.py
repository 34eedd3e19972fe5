"""The tiles of an agent's mini-apps. The tunnel to them is the vendor's, and is not played here."""

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.lenient import Json

routes = Routes()


@routes.answers("GET", "/v1/agents/me/apps")
def list_apps(call: Call) -> Json:
    return {"apps": list(call.agent().apps.values())}


@routes.answers("POST", "/v1/agents/me/apps")
def register(call: Call) -> Json:
    """The same id again changes its tile."""
    agent = call.agent()
    app = {field: call.text(field) for field in ("app_id", "name", "url")}
    agent.apps[app["app_id"]] = app
    return {}


@routes.answers("DELETE", "/v1/agents/me/apps/{id}")
def unregister(call: Call) -> Json:
    if not call.agent().apps.pop(call.id, None):
        raise Refusal(404, "no such app")
    return {}
