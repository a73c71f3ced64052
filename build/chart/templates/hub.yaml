{{- $hub := .Values.hub }}
{{- if $hub.enabled }}
{{- if and (gt (int $hub.replicas) 1) (not $hub.databaseSecret) }}
{{- fail "hub.replicas above 1 needs hub.databaseSecret: replicas share state through PostgreSQL" }}
{{- end }}
{{- if and $hub.databaseSecret $hub.existingClaim }}
{{- fail "hub.existingClaim is for SQLite: with hub.databaseSecret the hub needs no volume" }}
{{- end }}
{{- if and $hub.tlsSecret $hub.behindProxy }}
{{- fail "hub.tlsSecret and hub.behindProxy exclude each other" }}
{{- end }}
{{- $labels := include "farspoke.labels" "hub" }}
{{- $probe := dict "path" "/healthz" "port" "hub" "scheme" (ternary "HTTP" "HTTPS" $hub.behindProxy) | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: farspoke-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ $hub.replicas }}
  {{- if not $hub.databaseSecret }}
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with $hub.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "farspoke.pod" .Values.image | nindent 6 }}
      {{- include "farspoke.scheduling" $hub | nindent 6 }}
      containers:
        - name: hub
          {{- include "farspoke.container" . | nindent 10 }}
          args:
            - hub
            - --state-dir=/var/lib/farspoke
            - --listen=:8443
            - {{ required "hub.url is required: the https:// URL that agents dial" $hub.url | print "--url=" | quote }}
            {{- if $hub.behindProxy }}
            - --behind-proxy
            {{- end }}
            {{- if $hub.tlsSecret }}
            - --tls-cert=/etc/farspoke/tls/tls.crt
            - --tls-key=/etc/farspoke/tls/tls.key
            {{- end }}
            {{- range $hub.args }}
            - {{ quote . }}
            {{- end }}
          # These also serve the commands that are run with kubectl exec.
          env:
            - { name: FARSPOKE_HUB_CONFIG, value: /var/lib/farspoke/admin.json }
            {{- with $hub.databaseSecret }}
            - name: FARSPOKE_DATABASE
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: url } }
            - { name: FARSPOKE_KEY_FILE, value: /etc/farspoke/key/hub.key }
            {{- end }}
            {{- range $hub.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: hub, containerPort: 8443 }
          startupProbe: { httpGet: {{ $probe }}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 300 }
          livenessProbe: { httpGet: {{ $probe }}, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { httpGet: {{ $probe }}, timeoutSeconds: 10 }
          resources: {{ toJson $hub.resources }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/farspoke }
            {{- if $hub.databaseSecret }}
            - { name: key, mountPath: /etc/farspoke/key, readOnly: true }
            {{- end }}
            {{- if $hub.tlsSecret }}
            - { name: tls, mountPath: /etc/farspoke/tls, readOnly: true }
            {{- end }}
            {{- range $hub.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with $hub.databaseSecret }}
        - { name: state, emptyDir: {} }
        - name: key
          secret: { secretName: {{ quote . }}, items: [{ key: hub.key, path: hub.key }] }
        {{- else }}
        - name: state
          persistentVolumeClaim: { claimName: {{ $hub.existingClaim | default "farspoke-hub" | quote }} }
        {{- end }}
        {{- with $hub.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- range $hub.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: farspoke-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
  annotations: {{ toJson $hub.service.annotations }}
spec:
  type: {{ $hub.service.type }}
  selector: {{ $labels }}
  ports:
    - { name: hub, port: {{ $hub.service.port }}, targetPort: hub }
{{- if not (or $hub.databaseSecret $hub.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: farspoke-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
  # It holds the keys that every agent has pinned.
  annotations: { helm.sh/resource-policy: keep }
spec:
  accessModes: [ReadWriteOnce]
  {{- with $hub.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: { storage: {{ quote $hub.storage.size }} }
{{- end }}
{{- end }}
