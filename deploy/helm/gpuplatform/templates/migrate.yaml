{{- $name := include "gpuplatform.name" . }}
{{- with .Values.organisation }}
# A Secret, as the file may hold the addresses and secrets of webhooks.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-organisation
  labels:
    {{- include "gpuplatform.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  organisation.yaml: {{ b64enc . | quote }}
---
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-migrate
  labels:
    {{- include "gpuplatform.labels" . | nindent 4 }}
  annotations:
    # Before a rollback too, so that an older version refuses a newer database.
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    {{- include "gpuplatform.pod" (dict "root" . "component" "migrate") | nindent 4 }}
          command:
            - sh
            - -ec
            - |
              gpuplatform prepare{{ if not .Values.migrate.whileInUse }} --unless-in-use{{ end }}
              {{- if .Values.organisation }}
              gpuplatform apply /etc/gpuplatform-organisation/organisation.yaml
              {{- end }}
