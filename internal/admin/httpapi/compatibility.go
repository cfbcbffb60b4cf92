package httpapi

import (
	"slices"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/admin/report"
	"github.com/warrenmq/warren/internal/base/version"
)

// These answers are given only for the sake of clients. docs/compatibility.md lists them.

func rabbitMQVersion(*call) (any, error) { return version.RabbitMQ, nil }

func emptyList(*call) (any, error) { return []named{}, nil }

type feature struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	URL         string `json:"doc_url"`
	State       string `json:"state"`
	ProvidedBy  string `json:"provided_by"`
	Stability   string `json:"stability,omitempty"`
	Phase       string `json:"deprecation_phase,omitempty"`
}

// flags are those that clients ask about.
var flags = []string{
	"drop_unroutable_metric", "empty_basic_get_metric", "implicit_default_bindings", "quorum_queue",
	"stream_queue", "user_limits", "virtual_host_metadata",
}

func featureFlags(*call) ([]feature, error) {
	return definitions.Each(flags, func(name string) feature {
		return feature{Name: name, Description: "Listed for RabbitMQ's clients; Warren has no flags to switch", State: "enabled", ProvidedBy: "warren", Stability: "required"}
	}), nil
}

func enableFeatureFlag(c *call) (any, error) {
	if !slices.Contains(flags, c.name()) {
		return nil, report.Refusal("unsupported")
	}
	return noContent, nil
}

func deprecatedFeatures(*call) ([]feature, error) {
	return definitions.Each([]string{"global_qos", "queue_master_locator", "transient_nonexcl_queues"}, func(name string) feature {
		return feature{Name: name, Description: "RabbitMQ deprecates this; Warren keeps it", State: "permitted", ProvidedBy: "warren", Phase: "permitted_by_default"}
	}), nil
}
