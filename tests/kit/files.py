"""Putting files and repositories in place."""

import json
import subprocess


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return file


def link(file, target):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.symlink_to(target)
    return file


def git(folder, *arguments):
    identity = "-c", "user.name=A", "-c", "user.email=a@example.org"
    argv = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def commit_all(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Work")
