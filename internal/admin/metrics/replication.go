package metrics

import "slices"

// isDown counts for the whole queue, since alerts must not miss a part.
func isDown(p part) bool { return p.down }

// replication gives the whole cluster's numbers on every node. A queue that is down has no owner to
// report it, and a reporter chosen for it could be the next to fail. Alerts take the maximum.
func (p *page) replication() {
	var down, belowMinimum, outOfSync float64
	for _, q := range p.queues {
		down += oneIf(q.has(isDown))
		belowMinimum += oneIf(q.has(func(each part) bool { return !each.down && each.inSync < each.minimum }))
		for _, each := range q.parts {
			outOfSync += float64(max(each.wanted-each.inSync, 0))
		}
	}
	const cluster = "rabbitmq_cluster"
	p.gauge("warren_cluster_queues_down", "Queues with no running owner, in the whole cluster.", cluster)(down, p.cluster)
	p.gauge("warren_cluster_queues_below_minimum", "Running queues with too few copies in sync to confirm, in the whole cluster.", cluster)(belowMinimum, p.cluster)
	p.gauge("warren_cluster_copies_out_of_sync", "Copies that replicated queues should have in sync and do not, in the whole cluster.", cluster)(outOfSync, p.cluster)
	p.gauge("warren_held_messages", "Publishes that wait on this node's disk for their queues.")(float64(p.Process.HeldMessages))
	p.gauge("warren_held_bytes", "About what those take on the disk.")(float64(p.Process.HeldBytes))
	p.counter("warren_failovers_total", "Queues that this node took over from a failed owner.")(float64(p.Failovers))
	p.counter("warren_damaged_messages_total", "Messages that this node gave up because they were damaged and no copy had them whole.")(float64(p.LostMessages))
}

// copies names the queues behind those numbers.
func (p *page) copies() {
	down := p.gauge("warren_cluster_queue_down", "1 for each queue with no running owner, on every node.", "vhost", "queue")
	held := p.gauge("warren_queue_held_messages", "Publishes that wait on this node's disk for a queue.", "vhost", "queue")
	for _, q := range p.queues {
		if q.has(isDown) {
			down(1, q.Vhost, q.Name)
		}
		messages := 0
		for _, each := range q.parts {
			messages += p.Held[each.ID].Messages
		}
		if messages > 0 {
			held(float64(messages), q.Vhost, q.Name)
		}
	}
	wanted := p.gauge("warren_queue_copies_wanted", "The replication factor, as far as the cluster has nodes for it.", "vhost", "queue")
	minimum := p.gauge("warren_queue_copies_minimum", "Copies in sync that a confirm needs.", "vhost", "queue")
	inSync := p.gauge("warren_queue_copies_in_sync", "Copies in sync on running nodes, the owner's included.", "vhost", "queue")
	for q := range p.led {
		own := slices.DeleteFunc(slices.Clone(q.parts), func(each part) bool { return each.Owner != p.Member.ID || !each.Replicated() })
		if len(own) > 0 {
			weakest := slices.MinFunc(own, func(a, b part) int { return a.inSync - b.inSync })
			wanted(float64(weakest.wanted), q.Vhost, q.Name)
			minimum(float64(weakest.minimum), q.Vhost, q.Name)
			inSync(float64(weakest.inSync), q.Vhost, q.Name)
		}
	}
}
