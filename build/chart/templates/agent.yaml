{{- $agent := .Values.agent }}
{{- if $agent.enabled }}
{{- if and $agent.existingClaim (gt (int $agent.replicas) 1) }}
{{- fail "agent.existingClaim needs agent.replicas=1: two agents cannot share a state directory" }}
{{- end }}
{{- $labels := include "farspoke.labels" "agent" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: farspoke-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ $agent.replicas }}
  {{- if $agent.existingClaim }}
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with $agent.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: farspoke-agent
      {{- include "farspoke.pod" .Values.image | nindent 6 }}
      {{- include "farspoke.scheduling" $agent | nindent 6 }}
      containers:
        - name: agent
          {{- include "farspoke.container" . | nindent 10 }}
          args:
            - agent
            - --namespace={{ .Release.Namespace }}
            - --state-dir=/var/lib/farspoke
            - --listen=:9440
            {{- with $agent.clusterName }}
            - {{ print "--name=" . | quote }}
            {{- end }}
            {{- range $agent.args }}
            - {{ quote . }}
            {{- end }}
          {{- if or $agent.joinSecret $agent.env }}
          env:
            {{- with $agent.joinSecret }}
            - name: FARSPOKE_JOIN
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: token } }
            {{- end }}
            {{- range $agent.env }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
          ports:
            - { name: http, containerPort: 9440 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources: {{ toJson $agent.resources }}
          volumeMounts:
            - { name: state, mountPath: /var/lib/farspoke }
            {{- range $agent.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: state
          {{- with $agent.existingClaim }}
          persistentVolumeClaim: { claimName: {{ quote . }} }
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range $agent.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
