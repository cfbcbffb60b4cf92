package metrics

import "slices"

// A family is a group of series that /metrics/detailed gives on request.
type family struct {
	names []string
	write func(*page)
}

// summedFamilies are on the page of sums too.
var summedFamilies = []family{
	{[]string{"connection_churn_metrics"}, (*page).churn},
	{[]string{"node_coarse_metrics"}, (*page).usage},
	{[]string{"node_metrics"}, (*page).limits},
	{[]string{"auth_attempt_metrics"}, (*page).logins},
	{[]string{"queue_coarse_metrics"}, (*page).depths},
	{[]string{"queue_consumer_count", "queue_metrics"}, (*page).consumers},
	{[]string{"queue_delivery_metrics"}, (*page).deliveries},
	{[]string{"exchange_metrics"}, (*page).exchanges},
	{[]string{"stream_consumer_metrics"}, (*page).lags},
}

// families also has those that only name queues. Sums of shares and of dates would mean nothing.
var families = slices.Concat(summedFamilies, []family{
	{[]string{"queue_coarse_metrics", "queue_consumer_count", "queue_metrics"}, (*page).memberships},
	{[]string{"queue_metrics"}, (*page).waits},
	{[]string{"queue_exchange_metrics"}, (*page).arrivals},
	{[]string{"queue_replication_metrics"}, (*page).copies},
})

// familiesNamed passes over unknown names, as RabbitMQ does, so that a scrape configured for it still works.
func familiesNamed(names []string) []family {
	return slices.DeleteFunc(slices.Clone(families), func(f family) bool {
		return !slices.ContainsFunc(f.names, func(name string) bool { return slices.Contains(names, name) })
	})
}
