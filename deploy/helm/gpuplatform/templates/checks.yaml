{{- $_ := required "Set `url` to the address that people type, such as https://gpu.example.com." .Values.url }}
{{- $_ = required "Set `image.repository` to where you pushed the build of deploy/Dockerfile." .Values.image.repository }}

{{- range $name, $value := .Values.env }}
  {{- $isSecret := regexMatch "_(KEYS?|TOKEN|SECRET|PASSWORD)$" $name }}
  {{- if and (not (kindIs "map" $value)) (or $isSecret (regexMatch "://[^/]*:[^/]*@" (toString $value))) }}
    {{- fail (printf "env.%s is a secret. Move it to the Secret %s, or give a secretKeyRef." $name $.Values.existingSecret) }}
  {{- end }}
{{- end }}

{{- /* Or the hook would wait in silence. Without a cluster, as in `helm template`, every look-up is empty. */}}
{{- if lookup "v1" "ConfigMap" .Release.Namespace "kube-root-ca.crt" }}
  {{- $secret := lookup "v1" "Secret" .Release.Namespace .Values.existingSecret }}
  {{- if not $secret }}
    {{- fail (printf "Create the Secret %s in the namespace %s first. See docs/helm.md." .Values.existingSecret .Release.Namespace) }}
  {{- end }}
  {{- range list "DATABASE_URL" "REDIS_URL" "GPUPLATFORM_SECRET_KEY" "GPUPLATFORM_ENCRYPTION_KEYS" "SKYPILOT_API_SERVER_ENDPOINT" }}
    {{- if not (or (dig "data" . "" $secret) (get $.Values.env .)) }}
      {{- fail (printf "Add %s to the Secret %s. See docs/helm.md." . $.Values.existingSecret) }}
    {{- end }}
  {{- end }}
{{- end }}
