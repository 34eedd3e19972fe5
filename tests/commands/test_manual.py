"""The manual's table of commands, and its links, against the code and the pages."""

import re
from pathlib import Path

from clawhold import Command
from clawhold.commands.phrasebook import MORE_HELP

ROOT = Path(__file__).parents[2]
NAMED = {"NEW": Command.NEW.words, "MORE_HELP": [MORE_HELP]}
WHEN = {"AT_ONCE": "at once", "QUEUED": "in order", "AS_TURN": "as a turn"}


def test_the_table_has_every_command_and_says_when_it_is_answered():
    source = "".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    rows = re.findall(r'ChatCommand\(\s*("/\w+"|[A-Z_]+),\s*Timing\.(\w+)', source)
    declared = {
        word: WHEN[timing] for name, timing in rows for word in NAMED.get(name, [name.strip('"')])
    }
    table = re.findall(r"^\| (`/.*?) \|.*\| ([a-z ]+) \|$", read("docs/commands.md"), re.M)
    listed = {word: when for cell, when in table for word in re.findall(r"`(/[a-z]+)", cell)}
    assert listed == declared


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"]\((?!http)([\w./-]*)#?([\w-]*)\)", read(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
