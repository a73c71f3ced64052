# Prometheus alert rules for agents and the hub. docs/observability.md describes the metrics.
groups:
  - name: farspoke-agent
    rules:
      - alert: FarspokeAgentBlocked
        expr: max without (reason) (farspoke_agent_blocked) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The agent at {{ $labels.instance }} cannot work. Its log and /readyz give the reason.
      - alert: FarspokeResourceNotReady
        expr: max without (reason) (farspoke_resource_ready) == 0 unless farspoke_resource_suspended == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is not Ready. Its status says why."
      - alert: FarspokeAgentCredentialExpiring
        expr: farspoke_agent_credential_expiration_timestamp_seconds - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: The client certificate of the agent at {{ $labels.instance }} expires within 14 days.
      - alert: FarspokeHubLinkDown
        expr: max without (state) (farspoke_agent_link_state{state=~"dialing|rejected"}) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The agent at {{ $labels.instance }} has had no hub for an hour. It still reconciles.
  - name: farspoke-hub
    rules:
      - alert: FarspokeClustersOffline
        expr: max without (instance, pod) (farspoke_hub_clusters{state="Offline"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Clusters are offline. Run farspoke get clusters.
      - alert: FarspokeRolloutPaused
        expr: max without (instance, pod) (farspoke_hub_rollout_paused) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A rollout is paused or has failed. Run farspoke rollout status {{ $labels.placement }}.
      - alert: FarspokeRestorePending
        expr: max without (instance, pod) (farspoke_hub_restore_pending) == 1
        for: 30m
        labels: { severity: critical }
        annotations:
          summary: The hub delivers nothing until its restore is confirmed. Run farspoke restore --status.
      - alert: FarspokeHubCAExpiring
        expr: min without (instance, pod) (farspoke_hub_ca_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: critical }
        annotations:
          summary: The hub's CA or certificate expires within 30 days.
