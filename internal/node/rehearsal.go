package node

import (
	"context"
	"fmt"

	"github.com/warrenmq/warren/internal/admin/definitions"
	"github.com/warrenmq/warren/internal/base/auth"
	"github.com/warrenmq/warren/internal/broker/topology"
	"github.com/warrenmq/warren/internal/cluster/catalog"
	"github.com/warrenmq/warren/internal/node/config"
)

// Rehearse founds a cluster in memory, with the default user and the definitions that a first start would give it.
// A refusal there is no error, since the real cluster may have what they rely on.
func Rehearse(ctx context.Context, settings config.Node) (refusal string, err error) {
	files, err := readDefinitions(settings.Definitions)
	if err != nil {
		return "", err
	}
	settings.PasswordHashing = "sha256" // the slow hash would prove nothing more
	first, err := seed(&settings, files, "", catalog.Member{ID: rehearser})
	if err != nil {
		return err.Error(), nil //nolint:nilerr // an existing cluster makes no default user
	}
	cluster := rehearsal{catalog.New()}
	cluster.catalog.Restore(first)
	cluster.apply(catalog.Command{Register: &catalog.Register{Token: 1, Protocol: catalog.Protocol}})
	options := definitions.Options{
		Defaults: topology.Defaults{Factor: settings.DefaultFactor, QueueType: catalog.QueueType(settings.DefaultQueueType)},
		Hashing:  auth.SHA256, SkipUnsupported: settings.SkipUnsupported, AtStart: true,
	}
	for _, file := range files {
		if _, err := definitions.Import(ctx, cluster, file.File, options); err != nil {
			return fmt.Sprintf("cannot import %s: %v", file.path, err), nil
		}
	}
	return "", nil
}

// A rehearsal is a cluster that is only a catalog, with rehearser as its one member.
type rehearsal struct{ catalog *catalog.Catalog }

const rehearser = 1

func (r rehearsal) Read(read func(*catalog.Catalog)) error {
	read(r.catalog)
	return nil
}

func (r rehearsal) Propose(_ context.Context, commands ...catalog.Command) ([]catalog.Outcome, error) {
	return r.apply(commands...), nil
}

func (r rehearsal) apply(commands ...catalog.Command) (outcomes []catalog.Outcome) {
	r.catalog.Apply(r.catalog.Index()+1, &catalog.Batch{Node: rehearser, Commands: commands}, func(_ uint64, outcome catalog.Outcome) {
		outcomes = append(outcomes, outcome)
	})
	return outcomes
}
