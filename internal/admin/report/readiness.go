package report

// Opened says that the node has finished its start, and that its AMQP ports are open. It belongs on the loop.
func (r *Reporter) Opened() { r.opened = true }

// serves is what the other nodes are told, and so what a rolling restart waits for.
func (r *Reporter) serves() bool { return r.opened && r.options.Broker.Serving() }

// Serving reports whether the node takes clients.
func (r *Reporter) Serving() bool { return r.Unready() == "" }

// Unready says why the node takes no clients, or is empty if it does. Anyone may be told.
func (r *Reporter) Unready() (reason string) {
	reason = "the node is stopping"
	r.loop.Do(func() {
		switch {
		case !r.serves():
			reason = r.options.Hindrance()
		case r.options.Broker.Draining():
			reason = "the node is drained; 'warren node resume' takes it into use again"
		default:
			reason = ""
		}
	})
	return reason
}
