version: "2"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none
  enable: [depguard, errcheck, govet, ineffassign, staticcheck, unused]
  settings:
    depguard:
      # Imports point down this list. Tests may import anything.
      #
      #   cli
      #   node
      #   protocols, admin
      #   broker
      #   queue
      #   cluster
      #   storage
      #   base
      rules:
        base:
          files:
            - "**/internal/base/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/storage
            - pkg: github.com/warrenmq/warren/internal/cluster
            - pkg: github.com/warrenmq/warren/internal/queue
            - pkg: github.com/warrenmq/warren/internal/broker
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        storage:
          files:
            - "**/internal/storage/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/cluster
            - pkg: github.com/warrenmq/warren/internal/queue
            - pkg: github.com/warrenmq/warren/internal/broker
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        cluster:
          files:
            - "**/internal/cluster/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/queue
            - pkg: github.com/warrenmq/warren/internal/broker
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        queue:
          files:
            - "**/internal/queue/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/broker
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        broker:
          files:
            - "**/internal/broker/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        protocols:
          files:
            - "**/internal/protocols/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/admin
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        admin:
          files:
            - "**/internal/admin/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/protocols
            - pkg: github.com/warrenmq/warren/internal/node
            - pkg: github.com/warrenmq/warren/internal/cli
        node:
          files:
            - "**/internal/node/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/cli
        # A protocol reaches queues and the cluster through the broker alone.
        one-way-in:
          files:
            - "**/internal/protocols/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/queue
            - pkg: github.com/warrenmq/warren/internal/cluster
            - pkg: github.com/warrenmq/warren/internal/storage/store
            - pkg: github.com/warrenmq/warren/internal/broker/courier
            - pkg: github.com/warrenmq/warren/internal/broker/route
            - pkg: github.com/warrenmq/warren/internal/broker/outbox
        broker-goes-through-courier:
          files:
            - "**/internal/broker/*.go"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/queue/host
            - pkg: github.com/warrenmq/warren/internal/storage/store
        peer-is-handed-addresses:
          files:
            - "**/internal/cluster/peer/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/cluster/catalog
        # The simulation runs these, so they have no I/O or goroutine.
        simulated:
          files:
            - "**/internal/{broker,queue}/**"
            - "!$test"
          deny:
            - pkg: os
            - pkg: net$
            - pkg: crypto/rand
        # State belongs to one loop. Only these files have counts, bounds and pools that all shards share.
        one-loop-owns-state:
          files:
            - "**/internal/{broker,queue,storage/queuelog,cluster/catalog,cluster/placement}/**"
            - "!**/internal/broker/{broker,quotas}.go"
            - "!**/internal/broker/courier/{courier,holdups,hosts,publish}.go"
            - "!**/internal/broker/holding/holding.go"
            - "!**/internal/broker/memory/{input,memory}.go"
            - "!**/internal/broker/outbox/window.go"
            - "!**/internal/queue/host/{bulk,host,throttle}.go"
            - "!$test"
          deny:
            - pkg: sync
        pure-state-machines:
          files:
            - "**/internal/{queue,queue/replica,storage/queuelog,cluster/catalog,cluster/placement,broker/route,broker/memory,broker/topology}/*.go"
            - "!$test"
          deny:
            - pkg: os
            - pkg: net
            - pkg: github.com/warrenmq/warren/internal/base/loop
