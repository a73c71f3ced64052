apiVersion: farspoke.io/v1alpha1
kind: Placement
metadata: { name: baseline }
spec:
  clusterSelectors: [{ matchLabels: { region: eu } }]
  resources:
    - manifest: { apiVersion: v1, kind: Namespace, metadata: { name: platform } }
    - manifest:
        apiVersion: v1
        kind: Secret
        metadata: { name: regcred, namespace: platform }
        stringData: { password: correct-horse-battery }
    - manifest:
        apiVersion: farspoke.io/v1alpha1
        kind: ClusterFanout
        metadata: { name: regcred }
        spec:
          namespaceSelectors: [{ matchLabels: { tier: app } }]
          resources:
            - copy: { apiVersion: v1, kind: Secret, namespace: platform, name: regcred }
    - manifest:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: { name: policy, labels: { app: policy } }
        webhooks:
          - name: widgets.policy.example.com
            admissionReviewVersions: [v1]
            sideEffects: None
            clientConfig: { service: { namespace: platform, name: policy } }
            rules:
              - { apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets] }
    - manifest:
        apiVersion: farspoke.io/v1alpha1
        kind: CAInjection
        metadata: { name: policy }
        spec:
          source: { kind: Secret, namespace: platform, name: policy-tls }
          targetSelector: { matchLabels: { app: policy } }
          service: { namespace: platform, name: policy }
          issue: {}
