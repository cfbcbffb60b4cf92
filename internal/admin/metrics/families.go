package metrics

import "slices"

// A family is a group of series that /metrics/detailed gives on request. The other endpoints give them all.
type family struct {
	names []string
	write func(*page)
}

var families = []family{
	{[]string{"connection_churn_metrics"}, (*page).churn},
	{[]string{"node_coarse_metrics"}, (*page).usage},
	{[]string{"node_metrics"}, (*page).limits},
	{[]string{"auth_attempt_metrics"}, (*page).logins},
	{[]string{"queue_coarse_metrics"}, (*page).depths},
	{[]string{"queue_consumer_count", "queue_metrics"}, (*page).consumers},
	{[]string{"queue_coarse_metrics", "queue_consumer_count", "queue_metrics"}, (*page).memberships},
	{[]string{"queue_metrics"}, (*page).waits},
	{[]string{"queue_delivery_metrics"}, (*page).deliveries},
	{[]string{"queue_exchange_metrics"}, (*page).arrivals},
	{[]string{"exchange_metrics"}, (*page).exchanges},
	{[]string{"queue_replication_metrics"}, (*page).copies},
}

// familiesNamed passes over unknown names, as RabbitMQ does, so that a scrape configured for it still works.
func familiesNamed(names []string) []family {
	return slices.DeleteFunc(slices.Clone(families), func(f family) bool {
		return !slices.ContainsFunc(f.names, func(name string) bool { return slices.Contains(names, name) })
	})
}
