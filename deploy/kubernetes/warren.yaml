# Three nodes. It needs the Secret "warren", and an image built from the Dockerfile. See docs/installing.md.
apiVersion: v1
kind: Service
metadata:
  name: warren
spec:
  selector: {app: warren}
  ports:
    - {name: amqp, port: 5672}
    - {name: http, port: 15672}
---
# The nodes must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: warren-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: warren}
  ports:
    - {name: cluster, port: 25672}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warren
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: warren}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: warren
spec:
  replicas: 3
  serviceName: warren-nodes
  # No node is ready without a majority, so they start together.
  podManagementPolicy: Parallel
  # A restarted node is ready before its copies have caught up.
  minReadySeconds: 30
  selector:
    matchLabels: {app: warren}
  template:
    metadata:
      labels: {app: warren}
    spec:
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          # Two pods on one machine would die together, and leave no majority.
          minDomains: 3
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: warren}
      containers:
        - name: warren
          image: warren:0.1.0
          args:
            - serve
            - --name=$(POD_NAME)
            - --cluster=:25672
            - --advertise=$(POD_NAME).warren-nodes:25672
            - --join=warren-0.warren-nodes:25672,warren-1.warren-nodes:25672,warren-2.warren-nodes:25672
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: WARREN_CLUSTER_SECRET
              valueFrom:
                secretKeyRef: {name: warren, key: cluster-secret}
            - {name: WARREN_DEFAULT_USER, value: admin}
            - name: WARREN_DEFAULT_PASS
              valueFrom:
                secretKeyRef: {name: warren, key: password}
            - {name: WARREN_DEFAULT_REPLICATION_FACTOR, value: "2"}
          ports:
            - {name: amqp, containerPort: 5672}
            - {name: http, containerPort: 15672}
            - {name: cluster, containerPort: 25672}
          readinessProbe:
            httpGet: {path: /health/ready, port: 15672}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /health/live, port: 15672}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/warren}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
