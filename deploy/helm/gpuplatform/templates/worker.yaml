{{- /* A stopping worker finishes its calls to SkyPilot, which may take two minutes. */ -}}
{{ include "gpuplatform.deployment" (dict "root" . "component" "worker" "replicas" .Values.worker.replicas "stopSeconds" 150) }}
          command:
            - celery
            - --quiet
            - --app=gpuplatform.celery
            - worker
            - --hostname=worker@%h
            - --pool=threads
            - --concurrency=16
            - --without-gossip
            - --without-mingle
            - --without-heartbeat
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - exec celery --app=gpuplatform.celery inspect ping --timeout=20 --destination=worker@$HOSTNAME
            initialDelaySeconds: 120
            periodSeconds: 120
            timeoutSeconds: 90
