# gpuplatform: send SkyPilot's log file in the background. The job's own output is never touched.
(
  set +eu
  task=${SKYPILOT_MANAGED_JOB_ID:+${SKYPILOT_TASK_ID##*-}}
  mark="gpuplatform keeps this output as ${task:-0}-$RANDOM$RANDOM$RANDOM"
  echo "$mark"
  exec </dev/null >/dev/null 2>&1
  # The first node's file holds every node's lines.
  [ "${SKYPILOT_NODE_RANK:-${SKYPILOT_SETUP_NODE_RANK:-0}}" = 0 ] || exit
  # Of a cluster, only the job that it was launched with is kept.
  [ "$SKYPILOT_MANAGED_JOB_ID" ] && job='*' || job=1
  post() {
    tail -c +$((offset + 1)) "$file" | head -c @MAX_BYTES@ | curl -s -m 20 --data-binary @- \
      -H @<(echo "Authorization: Bearer $GPUPLATFORM_OUTPUT_TOKEN") -H "Position: $position" \
      -H "Cluster: $(cut -d'"' -f4 <<<"$SKYPILOT_CLUSTER_INFO")" -H "Managed-Job: $SKYPILOT_MANAGED_JOB_ID" \
      -H 'Content-Type: application/octet-stream' -H Expect: @URL@
  }
  send() {
    for _ in {1..60}; do
      file=$(grep -lsF "$mark" ~/sky_logs/$job-*/run.log) && break
      sleep 1
    done
    offset=0 position= seen=0 due=0 failures=0 ended=0 accepted='^([0-9]+) ([0-9]+) ([^ ]+)$'
    # SkyPilot writes how the job ended a few seconds after that.
    while [ -f "$file" ] && ((ended < 10)); do
      kill -0 $shell || ((++ended))
      sleep 1
      size=$(wc -c <"$file")
      ((size - offset > 64 * @MAX_BYTES@)) && return # A flood is left to SkyPilot.
      ((size > seen && (SECONDS >= due || ended))) || continue
      reply=$(post)
      [ "$reply" = stop ] && return
      if [[ $reply =~ $accepted ]]; then
        seen=$((size < offset + @MAX_BYTES@ ? size : offset + @MAX_BYTES@)) failures=0
        due=$((SECONDS + BASH_REMATCH[1])) offset=$((offset + BASH_REMATCH[2])) position=${BASH_REMATCH[3]}
      else
        due=$((SECONDS + (++failures < 30 ? 5 : 60)))
      fi
    done
  }
  # It is orphaned at once, so that no `wait` of the job's waits for it, and the job's end does not kill it.
  mark=$mark job=$job shell=$$ setsid bash -c "$(declare -f post send); send" &
) || true
unset GPUPLATFORM_OUTPUT_TOKEN
