{{- define "gpuplatform.name" -}}
{{- $name := contains "gpuplatform" .Release.Name | ternary .Release.Name (print .Release.Name "-gpuplatform") -}}
{{- $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "gpuplatform.selector" -}}
app.kubernetes.io/name: gpuplatform
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "gpuplatform.labels" -}}
{{ include "gpuplatform.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The variables that the chart sets itself, with `env` laid over them. */}}
{{- define "gpuplatform.env" -}}
{{- $service := print (include "gpuplatform.name" .) "." .Release.Namespace -}}
{{- $hosts := list $service (print $service ".svc") (print $service ".svc.cluster.local") -}}
{{- $env := dict "GPUPLATFORM_URL" .Values.url "WEB_CONCURRENCY" .Values.web.processes -}}
{{- if .Values.caBundle.configMap -}}
  {{- range list "SSL_CERT_FILE" "REQUESTS_CA_BUNDLE" "WEBHOOK_CA_BUNDLE" -}}
    {{- $_ := set $env . "/etc/gpuplatform-ca/ca.crt" -}}
  {{- end -}}
{{- end -}}
{{- $env = mergeOverwrite $env .Values.env -}}
{{- $hosts = append $hosts (get $env "GPUPLATFORM_OTHER_HOSTS") | compact -}}
{{- $_ := set $env "GPUPLATFORM_OTHER_HOSTS" (join "," $hosts) -}}
{{- range $name, $value := $env }}
- name: {{ $name }}
  {{- if kindIs "map" $value }}
  valueFrom: {{ toJson $value }}
  {{- else }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
A Pod's template, given `root` and `component`. It ends inside its one container, which the caller goes on with.
Its hook runs before the release's other objects exist, so it may refer to none of them.
*/}}
{{- define "gpuplatform.pod" -}}
{{- $values := .root.Values -}}
{{- $organisation := and (eq .component "migrate") $values.organisation -}}
metadata:
  labels:
    {{- include "gpuplatform.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  annotations: {{ toJson $values.podAnnotations }}
spec:
  restartPolicy: {{ eq .component "migrate" | ternary "Never" "Always" }}
  terminationGracePeriodSeconds: {{ .stopSeconds | default 30 }}
  automountServiceAccountToken: false
  # Or a Service named gpuplatform would add variables that look like our settings.
  enableServiceLinks: false
  securityContext: {{ toJson $values.podSecurityContext }}
  {{- range $key, $value := pick $values "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  volumes:
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    {{- with $values.filesSecret }}
    - {name: files, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- with $values.caBundle.configMap }}
    - name: ca
      configMap: {name: {{ quote . }}, items: [{key: {{ quote $values.caBundle.key }}, path: ca.crt}]}
    {{- end }}
    {{- if $organisation }}
    - {name: organisation, secret: {secretName: {{ include "gpuplatform.name" .root }}-organisation}}
    {{- end }}
    {{- range $values.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      resources: {{ get $values .component | dig "resources" dict | toJson }}
      envFrom:
        - secretRef: {name: {{ quote $values.existingSecret }}}
      env:
        - {name: HOME, value: /home/gpuplatform}
        {{- include "gpuplatform.env" .root | trim | nindent 8 }}
      volumeMounts:
        - {name: home, mountPath: /home/gpuplatform}
        - {name: tmp, mountPath: /tmp}
        {{- if $values.filesSecret }}
        - {name: files, mountPath: /etc/gpuplatform, readOnly: true}
        {{- end }}
        {{- if $values.caBundle.configMap }}
        - {name: ca, mountPath: /etc/gpuplatform-ca, readOnly: true}
        {{- end }}
        {{- if $organisation }}
        - {name: organisation, mountPath: /etc/gpuplatform-organisation, readOnly: true}
        {{- end }}
        {{- range $values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{/* A Deployment, given `root`, `component` and `replicas`. It too ends inside the container. */}}
{{- define "gpuplatform.deployment" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gpuplatform.name" .root }}-{{ .component }}
  labels:
    {{- include "gpuplatform.labels" .root | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  strategy: {type: {{ .strategy | default "RollingUpdate" }}}
  selector:
    matchLabels:
      {{- include "gpuplatform.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    {{- include "gpuplatform.pod" . | nindent 4 }}
{{- end }}
