package metrics

import "github.com/warrenmq/warren/internal/base/version"

func (p *page) identity() {
	p.gauge("rabbitmq_identity_info", "The names of the node and its cluster.", "rabbitmq_node", "rabbitmq_cluster", "rabbitmq_cluster_permanent_id", "rabbitmq_endpoint")(
		1, p.Member.Name, p.cluster, p.clusterID, string(p.endpoint))
	p.gauge("rabbitmq_build_info", "The version that clients are told, and Warren's own.", "rabbitmq_version", "warren_version")(1, version.RabbitMQ, version.Warren)
}

func (p *page) usage() {
	p.gauge("rabbitmq_process_open_fds", "Open file descriptors.")(float64(p.Process.Files))
	p.gauge("rabbitmq_process_resident_memory_bytes", "The memory that counts towards the limit.")(float64(p.Process.Memory))
	p.gauge("rabbitmq_disk_space_available_bytes", "Free space on the data directory's disk.")(float64(p.Process.DiskFree))
}

func (p *page) limits() {
	p.gauge("rabbitmq_process_max_fds", "The limit on open file descriptors.")(float64(p.Process.FileLimit))
	p.gauge("rabbitmq_resident_memory_limit_bytes", "The memory above which publishers wait.")(float64(p.Process.MemoryLimit))
	p.gauge("rabbitmq_disk_space_available_limit_bytes", "The free space below which publishers wait.")(float64(p.Process.DiskFreeLimit))
	p.gauge("rabbitmq_erlang_uptime_seconds", "How long the node has run.")(float64(p.Process.UptimeMillis) / 1000)
}

func (p *page) alarms() {
	p.gauge("rabbitmq_alarms_memory_used_watermark", "1 while memory is above its limit.")(oneIf(p.Process.MemoryAlarm))
	p.gauge("rabbitmq_alarms_free_disk_space_watermark", "1 while free disk space is below its limit.")(oneIf(p.Process.DiskFreeAlarm))
}

func (p *page) membership() {
	p.gauge("rabbitmq_unreachable_cluster_peers_count", "Members that this node has no link to, or knows as silent or lost.")(float64(p.Unreachable))
	p.gauge("warren_serving", "1 while the node takes clients.")(oneIf(p.Serving))
	p.gauge("warren_catalog_has_leader", "1 while the node knows a leader of the catalog.")(oneIf(p.HasLeader))
	p.gauge("warren_catalog_is_leader", "1 while the node leads the catalog.")(oneIf(p.Leading))
	p.gauge("warren_catalog_in_touch", "1 while the node is in touch with a majority, so that its catalog is current.")(oneIf(p.InTouch))
}

func (p *page) expiries() {
	expiry := p.gauge("warren_tls_certificate_expiry_timestamp_seconds", "When the certificate of a TLS listener expires.", "protocol")
	for protocol, notAfter := range p.certificates {
		expiry(float64(notAfter().Unix()), protocol)
	}
}
