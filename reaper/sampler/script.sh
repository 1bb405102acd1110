# gpuplatform: report this job's GPU use in the background, for as long as the machine is held.
(
  machine=$(cksum <<<"$SLURM_JOB_ID $SKYPILOT_MANAGED_JOB_ID ${SKYPILOT_CLUSTER_INFO:-$GPUPLATFORM_SAMPLER_TOKEN}")
  export url=@URL@ lock="${TMPDIR:-/tmp}/.gpuplatform-sampler-$UID-${machine%% *}"
  sample() {
    cd / && exec 9>>"$lock" && { flock -w 2 9; [ $? -ne 1 ]; } || return 0
    trap 'rm -f "$lock"' EXIT
    every=0 unsent=()
    while :; do
      readings= due=$((SECONDS + every))
      while readings+=$(timeout -k 5 20 nvidia-smi --query-gpu=@FIELDS@ --format=csv,noheader,nounits 2>&1)$'\n'
        ((SECONDS < due)); do sleep $((1 + RANDOM % (every / 8 + 1))); done
      # Reports wait out an outage. The newest goes first, and a few older ones with it.
      unsent=("$SECONDS $readings" "${unsent[@]:0:720}")
      for _ in {1..5}; do
        every=$(curl -s -m 20 -H @<(echo "Authorization: Bearer $GPUPLATFORM_SAMPLER_TOKEN") \
          --data-urlencode "node=$HOSTNAME" --data-urlencode "visible=${SLURM_JOB_ID:+$CUDA_VISIBLE_DEVICES}" \
          --data-urlencode "cluster=$SKYPILOT_CLUSTER_INFO" --data-urlencode "managed_job=$SKYPILOT_MANAGED_JOB_ID" \
          --data-urlencode "age=$((SECONDS - ${unsent[0]%% *}))" --data-urlencode readings@- "$url" <<<"${unsent[0]#* }")
        [ "$every" = stop ] && return 0
        [[ $every =~ ^[1-9][0-9]?$ ]] || { every=30; break; }
        unsent=("${unsent[@]:1}")
        ((${#unsent[@]})) || break
      done
    done
  }
  # Orphaned at once, as SkyPilot ends each child that it has seen. Slurm ends the orphans of a step too, so
  # there the sampler is a step of its own.
  (setsid bash -c '[ "$SLURM_JOB_ID" ] && srun --overlap --jobid="$SLURM_JOB_ID" --job-name=gpuplatform-sampler \
    --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" --export=ALL bash -c "$0" || exec bash -c "$0"' \
    "$(declare -f sample); sample" &)
  [ "$SLURM_JOB_ID" ] && for _ in {1..25}; do flock -n "$lock" true && sleep 0.2 || break; done
) </dev/null >/dev/null 2>&1 || true
unset GPUPLATFORM_SAMPLER_TOKEN
