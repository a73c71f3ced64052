image:
  repository: localhost/farspoke
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

agent:
  enabled: true
  # One leads and the others stand by.
  replicas: 1
  # The cluster's name, in templates and at the hub.
  clusterName: ""
  # A Secret whose key "token" holds a join token. Without one the agent works alone.
  joinSecret: ""
  # A PersistentVolumeClaim, so that the journal outlives the pod. Needs replicas: 1.
  existingClaim: ""
  # Rules for the agent's ClusterRole, in place of every right.
  rules: []
  # More flags, such as --tenant-label=example.com/team.
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

hub:
  enabled: false
  # Required: the https:// URL that agents dial.
  url: ""
  # More than one needs databaseSecret.
  replicas: 1
  # A Secret with the keys "url" (postgres://…) and "hub.key". Without one, state is SQLite on a volume.
  databaseSecret: ""
  # A kubernetes.io/tls Secret to serve, in place of a certificate from the hub's own CA.
  tlsSecret: ""
  # Serve plain HTTP, to an Ingress or another TLS proxy.
  behindProxy: false
  service:
    type: ClusterIP
    port: 8443
    annotations: {}
  # The claim that the chart makes is kept on uninstall.
  storage:
    size: 2Gi
    className: ""
  existingClaim: ""
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: { cpu: 50m, memory: 128Mi }
    limits: { memory: 2Gi }
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
