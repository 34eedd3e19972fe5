#!/usr/bin/env bash
# Boot a machine with a live systemd, twice, and have scenario.py use the service in it.
# Its kernel is user-mode Linux, which runs as a process: it needs no KVM, and has no network.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin
RELEASE=42ca9bb
python=${1:?Give the Python that has the dependencies, or run: make test-service}

for file in /usr/bin/linux.uml /usr/lib/systemd/systemd /usr/lib/polkit-1/polkitd \
  /usr/lib/systemd/user/dbus.socket; do
  [ -e "$file" ] || {
    echo "There is no $file. On Debian, run:" >&2
    echo "  apt-get install user-mode-linux systemd dbus-user-session polkitd" >&2
    exit 1
  }
done

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
git archive "$RELEASE" src/clawhold | tar -x -C "$scratch"
mv "$scratch/src" "$scratch/released"
cp -r src tests/kit/processes.py tests/live_systemd/{init.sh,scenario.py} "$scratch"
"$python" - >"$scratch/python" <<'PYTHON'
import os, sys, sysconfig
for path in sys.executable, sys.base_prefix, sysconfig.get_path("purelib"):
    print(os.path.realpath(path))
PYTHON
# The machine is slow, so it is spared this.
"$python" -m compileall -qf --invalidation-mode checked-hash "$scratch/src" "$scratch/released"
chmod -R a+rX "$scratch"
mke2fs -q -t ext4 "$scratch/disk" 512M >/dev/null

for part in before_reboot after_reboot; do
  # timeout gives the kernel a process group of its own, all of which it signals as it ends.
  timeout 2400 linux.uml mem=1G quiet uml_dir="$scratch" ubda="$scratch/disk" rootfstype=hostfs ro \
    con=null con0=null,fd:1 init="$scratch/init.sh" PART=$part </dev/null >"$scratch/console" 2>&1 &
  tail -n +1 -F --pid=$! "$scratch/console" 2>/dev/null | sed -un 's/\r$//; s/^| //p'
  grep -q "^$part passed" "$scratch/console" || { tail -n 40 "$scratch/console"; exit 1; }
done
