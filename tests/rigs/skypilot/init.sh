#!/usr/bin/env bash
# Pid 1 of the rig's namespaces. Started by up.sh.
set -euo pipefail
. "$(dirname "$0")/../processes.sh"

ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # Slurm resolves with AI_ADDRCONFIG, which ignores 127.0.0.1

# Private /tmp, /mnt and /run. The state and the venv stay visible, also if they lie below one of those.
exec 8< "$STATE" 9< "$VENV"
mount --bind "$STATE/bin" /usr/local/sbin  # stand-in programs, first on every job's PATH
mount -t tmpfs tmpfs /mnt
mount -t tmpfs tmpfs /run
mount --no-canonicalize --bind /proc/self/fd/8/tmp /tmp
mkdir -p "$STATE" "$VENV" /run/{sshd,munge,gpu}
mount --no-canonicalize --bind /proc/self/fd/8 "$STATE"
mount --no-canonicalize --bind /proc/self/fd/9 "$VENV"
mount -o remount,bind,ro "$VENV"
exec 8<&- 9<&-
cd "$STATE"
# An overlay, because a file that is bound over /etc/passwd falls off when someone adds a user outside,
# and SkyPilot would then edit the real root's home.
mkdir /run/etc
cp etc/passwd /etc/hosts /run/etc/
mount -t overlay overlay -o lowerdir=/run/etc:/etc /etc
mount --bind etc/slurm /etc/slurm
for i in {0..7}; do mknod "/run/gpu/nvidia$i" c 1 3; done

munged -F -f --key-file="$STATE/etc/munge.key" --seed-file=/run/munge/seed > log/munged.log 2>&1 &
wait_for 60 munge munge -n
slurmctld -D -c > log/slurmctld.log 2>&1 &
slurmd -D -c -N localhost > log/slurmd.log 2>&1 &
/usr/sbin/sshd -D -e -f "$STATE/etc/sshd_config" > log/sshd.log 2>&1 &
(cd run; exec socat UNIX-LISTEN:api.sock,fork,unlink-early,backlog=128 TCP:127.0.0.1:46580) 2>> log/bridge.log &
(cd run; exec socat "TCP-LISTEN:$POLICY_PORT,bind=127.0.0.1,fork,reuseaddr" UNIX-CONNECT:policy.sock) 2>> log/bridge.log &
"$VENV/bin/python" -m http.server 46579 --bind 127.0.0.1 --directory "$(mktemp -d)" > /dev/null 2>&1 &

# The server has a pid namespace of its own, so that killing it ends its workers and its jobs controllers
# too, as when its Pod is replaced. Then it starts again.
while :; do
  unshare --pid --fork --kill-child --mount-proc bash -c '
    . "$STATE/etc/server.env"; cd
    python -m sky.server.server --host 127.0.0.1 --port 46580 & wait $!' >> log/api.log 2>&1 &
  echo $! > run/api.inner-pid
  wait $! || true
  sleep 2
done
