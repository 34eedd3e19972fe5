"""A small git checkout, as its owner would use it."""

import subprocess


class Checkout:
    def __init__(self, folder):
        self.folder = folder

    def git(self, *arguments):
        who = ("-c", "user.name=Owner", "-c", "user.email=owner@localhost")
        command = ["git", "-C", self.folder, *who, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def begin(self):
        self.git("init", "-q", "-b", "main")
        self.write({"a.txt": "one\n", "b.txt": "one\n", ".gitignore": "*.log\n"})
        self.commit("Begin")
        return self

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def commit(self, message):
        self.git("add", "--all")
        self.git("commit", "-qm", message)
