"""The tool with which the agent changes a setting when the owner asks for it in words."""

import json

from clawhold.bridge.plugin import (
    ChatSettings,
    Feature,
    OwnerTurn,
    tool,
)
from clawhold.hosts.host import Turn


class SettingsInWords(Feature):
    """The model's way to `ChatSettings`. Nothing here widens what the agent may do."""

    def __init__(self, settings: ChatSettings) -> None:
        self._settings = settings

    def instructions(self, turn: Turn) -> str:
        if not (turn.tools and (choices := self._settings.choices())):
            return ""
        return (
            "With the clawhold tools you can send a file or an interim message, react to the"
            " message, and change these settings when your owner asks for it in words:"
            f" {json.dumps(choices, ensure_ascii=False)}."
        )

    @tool
    async def settings(
        self,
        turn: OwnerTurn,
        model: str = "",
        project: str = "",
        progress: str = "",
        language: str = "",
        follow_ups: str = "",
    ) -> str:
        """Read your settings, or change those that you name, when your owner asks for it.

        model: a model's name. project: the name of a configured folder. progress: off, brief or
        full. language: a tag such as es. follow_ups: with steer, a message that comes during a
        turn joins it; with queue, it waits. The value "default" undoes a change.
        """
        given = {"model": model, "project": project, "progress": progress, "language": language}
        changes = {k: v for k, v in (given | {"follow_ups": follow_ups}).items() if v}
        settings = self._settings
        settings.change(changes)
        now = {name: value or "default" for name, value in settings.current().items()}
        later = " A new model or project applies from the next message." if changes else ""
        later += " Each project has a conversation of its own." if project else ""
        return f"The settings are now {json.dumps(now)}.{later}"
