#!/bin/bash
# The machine's first process. It starts on the host's files, read-only, and moves to its own disk.
# Only /usr and Python come along, so none of the host's services or settings is in it.
set -eu
export PATH=/usr/sbin:/usr/bin
given=$(dirname "$0")
{ read -r python; read -r prefix; read -r packages; } <"$given/python"
mount -n -t proc proc /proc
mount -n /dev/ubda /mnt
cd /mnt

if [ ! -e etc ]; then
  mkdir -p dev etc/systemd/system home/owner old proc root run sys tmp var/log/journal
  chmod 1777 tmp
  chown 1000:1000 home/owner
  ln -s usr/bin usr/sbin usr/lib usr/lib64 .
  cp -r /etc/{alternatives,ld.so.cache,login.defs,os-release,pam.d,security} etc
  for account in root:0:/root owner:1000:/home/owner messagebus:101:/ polkitd:102:/; do
    IFS=: read -r name id home <<<"$account"
    echo "$name:x:$id:$id::$home:/bin/bash" >>etc/passwd
    echo "$name:*:20000::::::" >>etc/shadow
    echo "$name:x:$id:" >>etc/group
  done
  tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
fi
cat >etc/systemd/system/scenario.service <<UNIT
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff
[Service]
Environment=PYTHONPATH=/given/src:$packages
ExecStart=$python -u /given/scenario.py $PART $packages
StandardOutput=file:/dev/console
UNIT

for folder in /usr "$prefix" "$packages"; do
  mkdir -p ".$folder"
  mount -n --bind "$folder" ".$folder"
done
mkdir -p given
mount -n --bind "$given" given
mount -n --move /dev dev
mount -n --move /proc proc
pivot_root . old
umount -n --lazy /old
exec /usr/lib/systemd/systemd --unit=scenario.service --show-status=no
