"""Markdown images of the project's files."""

import pytest

from clawhold import Said
from clawhold.features.images import local_images

PNG = b"\x89PNG\r\n\x1a\n...."


@pytest.mark.parametrize(
    ("markdown", "paths"),
    [
        ('![a](a.png "Title") ![again](a.png)\n- ![b](<b é.png>)', ["a.png", "b é.png"]),
        ("![](file:///w/a%20b.png) ![c][1]\n\n[1]: sandbox:/w/c.png", ["/w/a b.png", "/w/c.png"]),
        ("`![a](a.png)`\n```\n![b](b.png)\n```\n[c](c.png) ![d]()", []),
        ("![a](https://example.com/a.png) ![b](data:image/png;base64,AAAA)", []),
    ],
)
def test_only_local_images_outside_code_count(markdown, paths):
    assert local_images(markdown) == paths


async def test_an_image_arrives_once_and_only_if_it_may_be_sent(rig, hub, puppet):
    (rig.workdir / "shot.png").write_bytes(PNG)
    (rig.workdir / ".env").write_text("A=1")
    (rig.workdir.parent / "private.png").write_bytes(PNG + b"private")
    played = await rig.begin("show me")
    played.emit(Said("So far:\n![shot](shot.png)", "message"))
    assert (await hub.reply()).text.startswith("So far")
    assert (await hub.reply()).fragments[0]["kind"] == "image"
    played.answer(f"![same]({rig.workdir}/shot.png) ![a](.env) ![b](../private.png)")
    _, hidden, outside = [(await hub.reply()).text for _ in range(3)]
    assert hidden.startswith("I did not send the image `.env`")
    assert "Only files inside" in outside
    await rig.assert_quiet()
    assert list(hub.media.values()) == [PNG]
