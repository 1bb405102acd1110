{{ include "gpuplatform.deployment" (dict "root" . "component" "web" "replicas" .Values.web.replicas) }}
          command:
            - gunicorn
            - gpuplatform.wsgi
            - --preload
            - --bind=0.0.0.0:8000
            - --threads=8
            - --timeout=120
            - --graceful-timeout=20
            - --no-control-socket
            - --worker-class=gpuplatform.runtime.web_worker.Worker
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 100
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          lifecycle:
            # Proxies send requests for a moment after a Pod is told to stop.
            preStop: {exec: {command: [sleep, "5"]}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gpuplatform.name" . }}
  labels:
    {{- include "gpuplatform.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "gpuplatform.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 80, targetPort: http}
