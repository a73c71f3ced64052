apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata:
  name: vault
  labels: { team: platform, app.kubernetes.io/managed-by: Helm }
spec:
  externalSecretName: database
  externalSecretMetadata: { labels: { from: vault } }
  namespaceSelectors: [{ matchLabels: { tier: app } }]
  namespaces: [batch]
  refreshTime: 1m0s
  externalSecretSpec:
    secretStoreRef: { kind: ClusterSecretStore, name: vault }
    target: { template: { data: { url: "postgres://{{ .user }}@db" } } }
    dataFrom: [{ extract: { key: database } }]
---
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: { name: local }
spec:
  provider:
    kubernetes: { remoteNamespace: platform, auth: { serviceAccount: { name: reader, namespace: platform } } }
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: { name: pull }
spec:
  namespaceSelector: {}
  externalSecretSpec:
    secretStoreRef: { kind: ClusterSecretStore, name: local }
    dataFrom: [{ extract: { key: regcred, conversionStrategy: Default } }]
---
apiVersion: external-secrets.io/v1alpha1
kind: ClusterPushSecret
metadata: { name: backup }
spec:
  namespaceSelectors: [{ matchLabels: { backup: "true" } }]
  pushSecretSpec:
    secretStoreRefs: [{ kind: ClusterSecretStore, name: vault }]
    selector: { secret: { name: keys } }
---
apiVersion: capsule.clastix.io/v1beta2
kind: TenantResource
metadata: { name: defaults, namespace: solar-system }
spec:
  resyncPeriod: 60s
  pruningOnDelete: false
  serviceAccount: { name: replicator }
  dependsOn: [{ name: first }]
  resources:
    - namespaceSelector: { matchLabels: { stage: production } }
      additionalMetadata: { labels: { replicated: "true" } }
      namespacedItems:
        - { apiVersion: v1, kind: Secret, namespace: solar-system, name: regcred }
      rawItems:
        - apiVersion: v1
          kind: ConfigMap
          metadata: { name: where, namespace: ignored }
          data: { at: "{{namespace}}.{{ tenant.name }}", shell: "$${{namespace}} ${{ other }}" }
        - { apiVersion: v1, kind: Secret, metadata: { name: inline }, stringData: { pin: s3cret } }
      generators: [{ template: "kind: {{ .x }}" }]
      fromTheFuture: 1
---
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: { name: solar, labels: { energy: renewable } }
---
apiVersion: capsule.clastix.io/v1beta2
kind: Tenant
metadata: { name: oil }
---
apiVersion: capsule.clastix.io/v1beta2
kind: GlobalTenantResource
metadata: { name: renewable }
spec:
  tenantSelector: { matchLabels: { energy: renewable } }
  cordoned: true
  settings: { adopt: true, force: false }
  resources:
    - additionalMetadata: { annotations: { tenant: "{{ tenant.name }}" } }
      rawItems: [{ apiVersion: v1, kind: ServiceAccount, metadata: { name: robot } }]
    - namespacedItems: [
        { kind: ConfigMap, namespace: platform, selector: { matchLabels: { shared: "true" } } },
      ]
---
apiVersion: resources.gardener.cloud/v1alpha1
kind: ManagedResource
metadata: { name: addons, namespace: garden }
spec:
  class: seed
  secretRefs: [{ name: addons }]
  injectLabels: { origin: garden }
  keepObjects: true
  forceOverwriteLabels: true
  forceOverwriteAnnotations: false
---
apiVersion: v1
kind: Secret
metadata: { name: addons, namespace: garden }
stringData:
  objects.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: { name: kept, annotations: { resources.gardener.cloud/keep-object: "true" } }
    data: { pin: s3cret }
---
apiVersion: configbutler.ai/v1alpha3
kind: ClusterProvider
metadata: { name: shop }
spec:
  kubeConfig: { secretRef: { name: shop-kubeconfig } }
  allowedNamespaces: { names: [team], selector: {} }
  qps: 20
  attribution: { auditRoute: shop }
