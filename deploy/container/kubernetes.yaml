# Several coordinators on one PostgreSQL database. See docs/deployment.md.
# Set the image and the advertised name, and make the secret first:
#
#     kubectl create secret generic dimout --from-file=database=FILE-THAT-HOLDS-THE-URL
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dimout
  labels: &labels
    app.kubernetes.io/name: dimout
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # They would put DIMOUT_PORT and the like among the coordinator's own variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: coordinator
          image: registry.example.com/dimout:0.1.0
          args: [serve, --no-link, "--listen=0.0.0.0:7420", "--web=0.0.0.0:7421", --advertise=dimout.example.com]
          env:
            - name: DIMOUT_DATABASE
              valueFrom:
                secretKeyRef: {name: dimout, key: database}
          ports:
            - {name: agents, containerPort: 7420}
            - {name: pages, containerPort: 7421}
          # A new release may first have to bring the store up to date.
          startupProbe:
            httpGet: {path: /healthz, port: pages, scheme: HTTPS}
            periodSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /healthz, port: pages, scheme: HTTPS}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: pages, scheme: HTTPS}
            timeoutSeconds: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # All that must last, the CA too, is in the database.
          volumeMounts:
            - {name: home, mountPath: /home/nonroot}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Agents show their own certificates, so nothing in front may end their TLS.
apiVersion: v1
kind: Service
metadata:
  name: dimout
spec:
  type: LoadBalancer
  selector:
    app.kubernetes.io/name: dimout
  ports:
    - {name: agents, port: 7420, targetPort: agents}
    - {name: pages, port: 7421, targetPort: pages}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dimout
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: dimout
