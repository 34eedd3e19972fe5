"""Changes as the owner is shown them."""

import os
import random

import pytest

from clawhold.hosts.showing import as_diff, short_path, text_of


def applied(diff, lines):
    result, place = [], 0
    for line in diff.split("\n")[1:]:
        if line[0] == "@":
            start = max(int(line.split()[1][1:].split(",")[0]) - 1, 0)
            result, place = result + lines[place:start], start
            continue
        if line[0] != "+":
            assert lines[place] == line[1:]
            place += 1
        if line[0] != "-":
            result.append(line[1:])
    return result + lines[place:]


@pytest.mark.parametrize(("size", "kinds"), [(1, 2), (30, 3), (300, 999), (4000, 3), (4000, 120)])
def test_a_diff_is_the_whole_change_however_alike_the_lines_are(size, kinds):
    chance = random.Random(size)
    old = [str(chance.randrange(kinds)) for _ in range(size)]
    new = [line if chance.random() < 0.7 else f"{line},x" for line in old] + ["end"]
    assert applied(as_diff("f", "\n".join(old) + "\n", "\n".join(new) + "\n"), old) == new


def test_one_change_among_like_lines_is_one_small_hunk():
    diff = as_diff("f", "0\n" * 4000, "0\n" * 2000 + "1\n" + "0\n" * 1999)
    assert diff == "f\n@@ -1998,7 +1998,7 @@\n 0\n 0\n 0\n-0\n+1\n 0\n 0\n 0"


def test_a_short_path_says_where_it_leads_and_passes_for_nothing_else(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "link").symlink_to(tmp_path / "far")
    names = (work / "src/a.py", "link", "+x", "a\n+b")
    shown = ["src/a.py", str(tmp_path / "far"), "./+x", r"a\n+b"]
    assert [short_path(name, work) for name in names] == shown


def test_only_a_small_file_of_text_is_read(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for name, content in {"huge": b"x" * 2_000_000, "binary": b"\xff", "text": b"a\r\n"}.items():
        (tmp_path / name).write_bytes(content)
    names = ("fifo", "huge", "binary", "missing", "nul\0", "text")
    assert [text_of(tmp_path / name) for name in names] == [None] * 5 + ["a\r\n"]
