# Alert rules for Warren. docs/monitoring.md explains the series.
#
# Every node gives the warren_cluster_ numbers for the whole cluster. The rules take the highest among
# the nodes whose catalog is current, or among all if none is, so each problem is one alert.
# "and warren_serving" keeps a rule off the RabbitMQ nodes in the same Prometheus.
groups:
  - name: warren-cluster
    rules:
      - alert: WarrenQueuesDown
        expr: |
          (
            max by (namespace, rabbitmq_cluster) (warren_cluster_queues_down and on (job, instance) warren_catalog_in_touch == 1)
            or max by (namespace, rabbitmq_cluster) (warren_cluster_queues_down)
          ) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rabbitmq_cluster }} has {{ $value }} queue(s) with no running owner."
      - alert: WarrenQueuesBelowMinimum
        expr: |
          (
            max by (namespace, rabbitmq_cluster) (warren_cluster_queues_below_minimum and on (job, instance) warren_catalog_in_touch == 1)
            or max by (namespace, rabbitmq_cluster) (warren_cluster_queues_below_minimum)
          ) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rabbitmq_cluster }} has {{ $value }} queue(s) with too few copies to confirm."
      - alert: WarrenCopiesOutOfSync
        expr: |
          (
            max by (namespace, rabbitmq_cluster) (warren_cluster_copies_out_of_sync and on (job, instance) warren_catalog_in_touch == 1)
            or max by (namespace, rabbitmq_cluster) (warren_cluster_copies_out_of_sync)
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rabbitmq_cluster }} has {{ $value }} copies out of sync."
      - alert: WarrenNoMajority
        expr: |
          count by (namespace, rabbitmq_cluster) (warren_cluster_queues_down)
          unless count by (namespace, rabbitmq_cluster) (warren_cluster_queues_down and on (job, instance) warren_catalog_in_touch == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.rabbitmq_cluster }} is in touch with a majority; declarations and failovers wait."
      - alert: WarrenPeersUnreachable
        expr: |
          max by (namespace, rabbitmq_cluster) (
            rabbitmq_unreachable_cluster_peers_count * on (job, instance) group_left (rabbitmq_cluster) rabbitmq_identity_info{rabbitmq_endpoint!="detailed"}
            and on (job, instance) warren_serving
          ) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node of {{ $labels.rabbitmq_cluster }} cannot reach {{ $value }} other(s)."
  - name: warren-node
    rules:
      - alert: WarrenNodeDown
        expr: up{job=~".*warren.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
      - alert: WarrenNodeOutOfTouch
        expr: warren_catalog_in_touch == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is out of touch with the majority."
      - alert: WarrenFailover
        expr: |
          increase(warren_failovers_total[10m]) > 0
          or warren_failovers_total > 0 and on (job, instance) rabbitmq_erlang_uptime_seconds < 600
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has taken over queues from a failed owner."
      - alert: WarrenMessagesDamaged
        # Losses found at a start are counted before the first scrape, so increase() may see no step.
        # The counter is that of one process, so in its first hour all that it holds is recent.
        expr: |
          increase(warren_damaged_messages_total[1h]) > 0
          or warren_damaged_messages_total > 0 and on (job, instance) rabbitmq_erlang_uptime_seconds < 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost messages to a damaged disk; its log names the queues."
      - alert: WarrenLogLinesDropped
        expr: increase(warren_log_lines_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines; whatever reads its standard error has stalled or gone."
      - alert: WarrenPublishesFail
        expr: rate(warren_nacks_total{cause!="queue_full"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Publishes through {{ $labels.instance }} fail with {{ $labels.cause }}."
      - alert: WarrenMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark == 1 and on (job, instance) warren_serving
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is above its memory limit; publishers wait."
      - alert: WarrenDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark == 1 and on (job, instance) warren_serving
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is below its free disk limit; publishers wait."
      - alert: WarrenDiskFillsUp
        expr: |
          predict_linear(rabbitmq_disk_space_available_bytes[1h], 4 * 3600) < rabbitmq_disk_space_available_limit_bytes
          and on (job, instance) warren_serving
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate {{ $labels.instance }} reaches its free disk limit within four hours."
      - alert: WarrenFileDescriptorsNearLimit
        expr: rabbitmq_process_open_fds / rabbitmq_process_max_fds > 0.8 and on (job, instance) warren_serving
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of its file descriptors."
      - alert: WarrenSlowDisk
        expr: histogram_quantile(0.99, rate(warren_journal_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the journal syncs on {{ $labels.instance }} take more than 250 ms."
      - alert: WarrenCertificateExpires
        expr: warren_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.protocol }} certificate of {{ $labels.instance }} has less than 14 days left."
