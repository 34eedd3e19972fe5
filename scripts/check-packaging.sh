#!/usr/bin/env bash
# Install the wheel with pipx and the git repository's HEAD with uv, and chat with each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

chat_with() {
  "$1/bin/clawhold" --version
  find "$1" -path '*/site-packages/clawhold/py.typed' | grep -q .
  printf 'hello\n/new\n' | "$1/bin/clawhold" try --language es | tee chat
  grep -q 'You said: “hello”' chat
  grep -q 'conversación' chat
}

python3 -m venv tools
tools/bin/pip install --quiet --disable-pip-version-check pipx==1.21.8 uv==0.13.15
tools/bin/pip wheel --quiet --disable-pip-version-check --no-deps "$checkout"

PIPX_HOME=$PWD/pipx PIPX_BIN_DIR=$PWD/pipx/bin PIPX_MAN_DIR=$PWD/pipx/man \
  tools/bin/pipx install --quiet ./clawhold-*.whl
chat_with pipx

UV_TOOL_DIR=$PWD/uv/tools UV_TOOL_BIN_DIR=$PWD/uv/bin \
  tools/bin/uv tool install --quiet --no-python-downloads "git+file://$checkout"
chat_with uv
