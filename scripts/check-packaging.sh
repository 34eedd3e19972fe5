#!/usr/bin/env bash
# Install the wheel, then the git repository's HEAD, and chat with each outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

try_from() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "$2"
  "$1/bin/clawhold" --version
  test -f "$1"/lib/python*/site-packages/clawhold/py.typed
  printf 'hello\n/new\n' | "$1/bin/clawhold" try --language es | tee chat
  grep -q 'You said: “hello”' chat
  grep -q 'conversación' chat
}

python3 -m venv builder
builder/bin/pip wheel --quiet --disable-pip-version-check --no-deps "$checkout"
try_from from-wheel ./clawhold-*.whl
try_from from-git "git+file://$checkout"
