{{ include "gpuplatform.deployment" (dict "root" . "component" "scheduler" "replicas" 1 "strategy" "Recreate") }}
          command: [celery, --quiet, --app=gpuplatform.celery, beat, --schedule=schedule]
          livenessProbe:
            # It saves its schedule every three minutes. `doctor loops` would also blame it for dead workers.
            exec:
              command: [sh, -c, "find . -maxdepth 1 -name 'schedule*' -mmin -10 | grep --quiet ."]
            initialDelaySeconds: 120
            periodSeconds: 60
            timeoutSeconds: 10
