# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: what every node reports is one alert
    interval: 1m
    input_series:
      - {series: 'warren_catalog_in_touch{job="warren", instance="n1"}', values: 1+0x20}
      - {series: 'warren_catalog_in_touch{job="warren", instance="n2"}', values: 1+0x20}
      - {series: 'warren_cluster_queues_down{job="warren", instance="n1", rabbitmq_cluster="shop"}', values: 0 0 2+0x18}
      - {series: 'warren_cluster_queues_down{job="warren", instance="n2", rabbitmq_cluster="shop"}', values: 0 0 2+0x18}
      - {series: 'warren_cluster_queues_below_minimum{job="warren", instance="n1", rabbitmq_cluster="shop"}', values: 1+0x20}
      - {series: 'warren_cluster_queues_below_minimum{job="warren", instance="n2", rabbitmq_cluster="shop"}', values: 1+0x20}
      - {series: 'warren_cluster_copies_out_of_sync{job="warren", instance="n1", rabbitmq_cluster="shop"}', values: 3+0x20}
      - {series: 'warren_cluster_copies_out_of_sync{job="warren", instance="n2", rabbitmq_cluster="shop"}', values: 3+0x20}
      - {series: 'warren_serving{job="warren", instance="n1"}', values: 1+0x20}
      - {series: 'warren_serving{job="warren", instance="n2"}', values: 1+0x20}
      - {series: 'rabbitmq_unreachable_cluster_peers_count{job="warren", instance="n1"}', values: 1+0x20}
      - {series: 'rabbitmq_unreachable_cluster_peers_count{job="warren", instance="n2"}', values: 1+0x20}
      - {series: 'rabbitmq_identity_info{job="warren", instance="n1", rabbitmq_cluster="shop", rabbitmq_endpoint="aggregated"}', values: 1+0x20}
      - {series: 'rabbitmq_identity_info{job="warren", instance="n2", rabbitmq_cluster="shop", rabbitmq_endpoint="aggregated"}', values: 1+0x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: WarrenQueuesDown, exp_alerts: []}
      - eval_time: 4m
        alertname: WarrenQueuesDown
        exp_alerts:
          - exp_labels: {severity: critical, rabbitmq_cluster: shop}
            exp_annotations: {summary: "shop has 2 queue(s) with no running owner."}
      - eval_time: 4m
        alertname: WarrenQueuesBelowMinimum
        exp_alerts:
          - exp_labels: {severity: critical, rabbitmq_cluster: shop}
            exp_annotations: {summary: "shop has 1 queue(s) with too few copies to confirm."}
      - {eval_time: 10m, alertname: WarrenCopiesOutOfSync, exp_alerts: []}
      - eval_time: 16m
        alertname: WarrenCopiesOutOfSync
        exp_alerts:
          - exp_labels: {severity: warning, rabbitmq_cluster: shop}
            exp_annotations: {summary: "shop has 3 copies out of sync."}
      - eval_time: 6m
        alertname: WarrenPeersUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, rabbitmq_cluster: shop}
            exp_annotations: {summary: "A node of shop cannot reach 1 other(s)."}
      - {eval_time: 6m, alertname: WarrenNoMajority, exp_alerts: []}

  - name: a node with an old catalog is not believed
    interval: 1m
    input_series:
      - {series: 'warren_catalog_in_touch{job="warren", instance="n1"}', values: 0+0x10}
      - {series: 'warren_catalog_in_touch{job="warren", instance="n2"}', values: 1+0x10}
      - {series: 'warren_cluster_queues_down{job="warren", instance="n1", rabbitmq_cluster="shop"}', values: 5+0x10}
      - {series: 'warren_cluster_queues_down{job="warren", instance="n2", rabbitmq_cluster="shop"}', values: 0+0x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: WarrenQueuesDown, exp_alerts: []}
      - {eval_time: 6m, alertname: WarrenNoMajority, exp_alerts: []}
      - eval_time: 6m
        alertname: WarrenNodeOutOfTouch
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1}
            exp_annotations: {summary: "n1 is out of touch with the majority."}

  - name: an alert outlasts the majority
    interval: 1m
    input_series:
      - {series: 'warren_catalog_in_touch{job="warren", instance="n1"}', values: 1 1 0+0x8}
      - {series: 'warren_cluster_queues_down{job="warren", instance="n1", rabbitmq_cluster="shop"}', values: 2+0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: WarrenQueuesDown
        exp_alerts:
          - exp_labels: {severity: critical, rabbitmq_cluster: shop}
            exp_annotations: {summary: "shop has 2 queue(s) with no running owner."}
      - eval_time: 6m
        alertname: WarrenNoMajority
        exp_alerts:
          - exp_labels: {severity: critical, rabbitmq_cluster: shop}
            exp_annotations: {summary: "No node of shop is in touch with a majority; declarations and failovers wait."}

  - name: a node fails
    interval: 1m
    input_series:
      - {series: 'up{job="warren", instance="n1"}', values: 1 0+0x10}
      - {series: 'up{job="warren", instance="n2"}', values: 1+0x10}
      - {series: 'up{job="rabbitmq", instance="r1"}', values: 0+0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: WarrenNodeDown, exp_alerts: []}
      - eval_time: 4m
        alertname: WarrenNodeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: warren, instance: n1}
            exp_annotations: {summary: "n1 does not answer scrapes."}

  - name: a failover is told for a while
    interval: 1m
    input_series:
      - {series: 'warren_failovers_total{job="warren", instance="n1"}', values: 0 0 4+0x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: WarrenFailover
        exp_alerts:
          - exp_labels: {severity: info, job: warren, instance: n1}
            exp_annotations: {summary: "n1 has taken over queues from a failed owner."}
      - {eval_time: 15m, alertname: WarrenFailover, exp_alerts: []}

  - name: damaged messages are told
    interval: 1m
    input_series:
      - {series: 'warren_damaged_messages_total{job="warren", instance="n1"}', values: 0 0 7+0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: WarrenMessagesDamaged, exp_alerts: []}
      - eval_time: 3m
        alertname: WarrenMessagesDamaged
        exp_alerts:
          - exp_labels: {severity: critical, job: warren, instance: n1}
            exp_annotations: {summary: "n1 has lost messages to a damaged disk; its log names the queues."}

  - name: what happened before the first scrape is told, also after a restart that lost as many again
    interval: 1m
    input_series:
      - {series: 'warren_damaged_messages_total{job="warren", instance="new"}', values: _x9 7+0x90}
      - {series: 'warren_failovers_total{job="warren", instance="new"}', values: _x9 2+0x90}
      - {series: 'rabbitmq_erlang_uptime_seconds{job="warren", instance="new"}', values: _x9 20+60x90}
      - {series: 'warren_damaged_messages_total{job="warren", instance="again"}', values: 1+0x100}
      - {series: 'rabbitmq_erlang_uptime_seconds{job="warren", instance="again"}', values: 9000+60x9 20+60x90}
      - {series: 'warren_damaged_messages_total{job="warren", instance="long-ago"}', values: 3+0x100}
      - {series: 'rabbitmq_erlang_uptime_seconds{job="warren", instance="long-ago"}', values: 9000+60x100}
    alert_rule_test:
      - eval_time: 12m
        alertname: WarrenMessagesDamaged
        exp_alerts:
          - exp_labels: {severity: critical, job: warren, instance: new}
            exp_annotations: {summary: "new has lost messages to a damaged disk; its log names the queues."}
          - exp_labels: {severity: critical, job: warren, instance: again}
            exp_annotations: {summary: "again has lost messages to a damaged disk; its log names the queues."}
      - eval_time: 12m
        alertname: WarrenFailover
        exp_alerts:
          - exp_labels: {severity: info, job: warren, instance: new}
            exp_annotations: {summary: "new has taken over queues from a failed owner."}
      - {eval_time: 80m, alertname: WarrenMessagesDamaged, exp_alerts: []}

  - name: a log that nobody reads is told
    interval: 1m
    input_series:
      - {series: 'warren_log_lines_dropped_total{job="warren", instance="n1"}', values: 0 0 40+0x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: WarrenLogLinesDropped
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1}
            exp_annotations: {summary: "n1 drops log lines; whatever reads its standard error has stalled or gone."}
      - {eval_time: 15m, alertname: WarrenLogLinesDropped, exp_alerts: []}

  - name: a full queue is no fault
    interval: 1m
    input_series:
      - {series: 'warren_nacks_total{job="warren", instance="n1", cause="queue_full"}', values: 0+5x10}
      - {series: 'warren_nacks_total{job="warren", instance="n1", cause="unanswered"}', values: 0+5x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: WarrenPublishesFail
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1, cause: unanswered}
            exp_annotations: {summary: "Publishes through n1 fail with unanswered."}

  - name: resources run out, and RabbitMQ's are left to its own rules
    interval: 1m
    input_series:
      - {series: 'warren_serving{job="warren", instance="n1"}', values: 1+0x60}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="warren", instance="n1"}', values: 1+0x60}
      - {series: 'rabbitmq_alarms_memory_used_watermark{job="rabbitmq", instance="r1"}', values: 1+0x60}
      - {series: 'rabbitmq_alarms_free_disk_space_watermark{job="warren", instance="n1"}', values: 0+0x49 1+0x10}
      - {series: 'rabbitmq_disk_space_available_bytes{job="warren", instance="n1"}', values: 1000-10x60}
      - {series: 'rabbitmq_disk_space_available_limit_bytes{job="warren", instance="n1"}', values: 500+0x60}
      - {series: 'rabbitmq_process_open_fds{job="warren", instance="n1"}', values: 900+0x60}
      - {series: 'rabbitmq_process_max_fds{job="warren", instance="n1"}', values: 1000+0x60}
    alert_rule_test:
      - eval_time: 2m
        alertname: WarrenMemoryAlarm
        exp_alerts:
          - exp_labels: {severity: critical, job: warren, instance: n1}
            exp_annotations: {summary: "n1 is above its memory limit; publishers wait."}
      - {eval_time: 40m, alertname: WarrenDiskAlarm, exp_alerts: []}
      - eval_time: 40m
        alertname: WarrenDiskFillsUp
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1}
            exp_annotations: {summary: "At this rate n1 reaches its free disk limit within four hours."}
      - eval_time: 55m
        alertname: WarrenDiskAlarm
        exp_alerts:
          - exp_labels: {severity: critical, job: warren, instance: n1}
            exp_annotations: {summary: "n1 is below its free disk limit; publishers wait."}
      - eval_time: 11m
        alertname: WarrenFileDescriptorsNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1}
            exp_annotations: {summary: "n1 uses over 80% of its file descriptors."}

  - name: one disk is slow
    interval: 1m
    input_series:
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n1", le="0.2048"}', values: 0+90x20}
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n1", le="0.8192"}', values: 0+100x20}
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n1", le="+Inf"}', values: 0+100x20}
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n2", le="0.2048"}', values: 0+100x20}
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n2", le="0.8192"}', values: 0+100x20}
      - {series: 'warren_journal_sync_seconds_bucket{job="warren", instance="n2", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: WarrenSlowDisk
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1}
            exp_annotations: {summary: "Over 1% of the journal syncs on n1 take more than 250 ms."}

  - name: one certificate expires tomorrow
    interval: 1m
    input_series:
      - {series: 'warren_tls_certificate_expiry_timestamp_seconds{job="warren", instance="n1", protocol="https"}', values: 86400+0x2}
      - {series: 'warren_tls_certificate_expiry_timestamp_seconds{job="warren", instance="n2", protocol="https"}', values: 8640000+0x2}
    alert_rule_test:
      - eval_time: 1m
        alertname: WarrenCertificateExpires
        exp_alerts:
          - exp_labels: {severity: warning, job: warren, instance: n1, protocol: https}
            exp_annotations: {summary: "The https certificate of n1 has less than 14 days left."}
