#!/usr/bin/env bash
# Start an empty PostgreSQL and Valkey for the rig's Pods. Run it through STATE/inside; they end with the rig.
#   stores.sh POSTGRES_BIN VALKEY_SERVER
set -euo pipefail
[ "$(hostname)" = gpu-node-1 ] || { echo "These ask for no password, so they run only inside the rig." >&2; exit 2; }
cd /tmp
unprivileged=(setpriv --reuid nobody --regid nogroup --clear-groups)
"${unprivileged[@]}" "$1/initdb" --pgdata postgres --username postgres --auth trust --no-sync --encoding UTF8
echo 'host all all 10.244.0.0/24 trust' >> postgres/pg_hba.conf
"${unprivileged[@]}" "$1/pg_ctl" start --pgdata postgres --log postgres/log --options '-h 0.0.0.0 -k /tmp -F'
"$1/psql" --host /tmp --username postgres --command 'CREATE ROLE app LOGIN' \
  --command 'CREATE DATABASE gpuplatform OWNER app'
"$2" --daemonize yes --protected-mode no --save ''
