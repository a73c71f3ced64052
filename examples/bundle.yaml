# A namespace and its settings, partly inline and partly from a Secret. Farspoke's agent must be running.
apiVersion: v1
kind: Secret
metadata: { name: till-manifests, namespace: farspoke-system }
stringData:
  credentials.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: { name: payment }
    stringData: { key: change-me }
  settings.tmpl.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: { name: settings }
    data: { shop: "${{ cluster.name }}" }
---
apiVersion: farspoke.io/v1alpha1
kind: Bundle
metadata: { name: till, namespace: farspoke-system }
spec:
  targetNamespace: till
  secretRefs:
    - name: till-manifests
  commonMetadata:
    labels: { app.kubernetes.io/part-of: till }
  resources:
    - manifest:
        apiVersion: v1
        kind: Namespace
        metadata: { name: till }
