# Three nodes on one machine. See docs/installing.md.
name: warren

x-node: &node
  build: ../..
  command: [serve, --cluster, ":25672", --join, "n1:25672,n2:25672,n3:25672"]
  environment:
    WARREN_CLUSTER_SECRET: ${WARREN_CLUSTER_SECRET:?set it to 32 or more random characters, and keep them}
    WARREN_DEFAULT_USER: admin
    WARREN_DEFAULT_PASS: ${WARREN_DEFAULT_PASS:?set it to the password for the user admin}
    WARREN_DEFAULT_REPLICATION_FACTOR: "2"
  restart: unless-stopped
  stop_grace_period: 45s

services:
  n1:
    <<: *node
    hostname: n1
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["n1:/var/lib/warren"]
  n2:
    <<: *node
    hostname: n2
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672"]
    volumes: ["n2:/var/lib/warren"]
  n3:
    <<: *node
    hostname: n3
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672"]
    volumes: ["n3:/var/lib/warren"]

volumes:
  n1:
  n2:
  n3:
