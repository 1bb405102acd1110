# Shared by the rigs' scripts. A pid file holds "pid start-time", so a recycled pid is never taken for ours.
started() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" {print $20}'; }
record() { echo "$2 $(started "$2")" > "$STATE/run/$1.pid"; }
alive() {
  local pid time
  [ -f "$STATE/run/$1.pid" ] && read -r pid time < "$STATE/run/$1.pid" &&
    [ -n "$time" ] && [ "$(started "$pid")" = "$time" ]
}
wait_for() {
  local end=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" > /dev/null 2>&1; do
    [ $SECONDS -lt $end ] || { echo "Timed out waiting for $what; see $STATE/log" >&2; return 1; }
    sleep 0.5
  done
}
