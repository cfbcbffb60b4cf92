version: "2"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none
  enable: [depguard, errcheck, govet, ineffassign, staticcheck, unused]
  settings:
    depguard:
      # A package under internal/ imports only packages on earlier lines:
      #
      #   0  buffer
      #   1  ident wire version disk loop amqp pattern meter paged
      #   2  message socket auth config management
      #   3  replica placement peer
      #   4  store queue catalog protocol
      #   5  route consensus
      #   6  controller courier topology
      #   7  outbox definitions
      #   8  host gateway
      #   9  report
      #  10  httpapi metrics web
      #  11  node
      #  12  cli
      #
      # Each rule denies its packages to all but the importers that it names
      # after a "!", so a new package imports nothing until it has a place here.
      # Tests may import anything.
      rules:
        line-0:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{loop,message,socket,auth,config,management,replica,placement,peer,store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli,client,perf,devcluster}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/buffer$
        line-1:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{message,socket,auth,config,management,replica,placement,peer,store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/ident$
            - pkg: github.com/warrenmq/warren/internal/wire$
            - pkg: github.com/warrenmq/warren/internal/disk$
            - pkg: github.com/warrenmq/warren/internal/loop$
            - pkg: github.com/warrenmq/warren/internal/pattern$
            - pkg: github.com/warrenmq/warren/internal/meter$
            - pkg: github.com/warrenmq/warren/internal/paged$
        line-1-shared-with-tools:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{message,socket,auth,config,management,replica,placement,peer,store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli,client,perf,devcluster}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/version$
            - pkg: github.com/warrenmq/warren/internal/amqp$
        line-2:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{replica,placement,peer,store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/message$
            - pkg: github.com/warrenmq/warren/internal/socket$
            - pkg: github.com/warrenmq/warren/internal/auth$
            - pkg: github.com/warrenmq/warren/internal/config$
        line-2-shared-with-tools:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{replica,placement,peer,store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli,client,perf,devcluster,web}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/management$
        line-3:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{store,queue,catalog,protocol,route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/replica$
            - pkg: github.com/warrenmq/warren/internal/placement$
            - pkg: github.com/warrenmq/warren/internal/peer$
        line-4:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{route,consensus,controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/store$
            - pkg: github.com/warrenmq/warren/internal/queue$
            - pkg: github.com/warrenmq/warren/internal/catalog$
            - pkg: github.com/warrenmq/warren/internal/protocol$
        line-5:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{controller,courier,topology,outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/route$
            - pkg: github.com/warrenmq/warren/internal/consensus$
        line-6:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{outbox,definitions,host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/controller$
            - pkg: github.com/warrenmq/warren/internal/courier$
            - pkg: github.com/warrenmq/warren/internal/topology$
        line-7:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{host,gateway,report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/outbox$
            - pkg: github.com/warrenmq/warren/internal/definitions$
        line-8:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{report,httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/host$
            - pkg: github.com/warrenmq/warren/internal/gateway$
        line-9:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{httpapi,metrics,node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/report$
        line-10:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{node,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/httpapi$
            - pkg: github.com/warrenmq/warren/internal/metrics$
            - pkg: github.com/warrenmq/warren/internal/web$
        line-11:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/cli/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/node$
        line-12:
          files:
            - "**/internal/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/cli$
        # The broker knows nothing of the tools.
        tools:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/{perf,cli}/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/client$
        tools-of-the-cli:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/cli/**"
          deny:
            - pkg: github.com/warrenmq/warren/internal/perf$
            - pkg: github.com/warrenmq/warren/internal/devcluster$
        peer-is-handed-addresses:
          files:
            - "**/internal/peer/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/catalog$
        gateway-goes-through-courier:
          files:
            - "**/internal/gateway/**"
            - "!$test"
          deny:
            - pkg: github.com/warrenmq/warren/internal/host$
            - pkg: github.com/warrenmq/warren/internal/store$
            - pkg: github.com/warrenmq/warren/internal/queue$
        pure-state-machines:
          files:
            - "**/internal/{queue,replica,catalog,placement,route}/**"
            - "!$test"
          deny:
            - pkg: os
            - pkg: net
            - pkg: sync
            - pkg: github.com/warrenmq/warren/internal/loop$
