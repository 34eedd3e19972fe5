#!/usr/bin/env bash
# Run a turn and a stop on Debian's Python and on conda-forge's newest, as a user who is not root.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
umask 022
cd "$scratch"
cp "$checkout/scripts/turn_and_stop.py" .

as_user=()
if ((EUID == 0)); then
  as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi

try_on() {
  "$2" -m venv --without-pip "$1"
  conda/bin/python -m pip --python "$1/bin/python" install --quiet --disable-pip-version-check \
    --no-compile --constraint "$checkout/constraints.txt" "$checkout"
  "${as_user[@]}" env -i PATH=/usr/bin:/bin "$1/bin/python" turn_and_stop.py
}

micromamba create --quiet --yes --prefix "$scratch/conda" --override-channels \
  --channel conda-forge python pip
try_on debian /usr/bin/python3 &
try_on conda-forge conda/bin/python
wait $!
