apiVersion: apps/v1
kind: Deployment
metadata:
  name: likewise
spec: # the autoscaler sets the replicas
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/component: serve}
    spec:
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: serve}
      containers:
        - name: serve
          image: likewise
          args: [serve, /models/model]
          env:
            - {name: LIKEWISE_API_KEY_FILE, value: /keys/api-key}
            - {name: LIKEWISE_RESTRICTED_KEY_FILE, value: /keys/restricted-key}
            # Requests still arrive for a moment after SIGTERM, until every node has dropped this pod.
            - {name: LIKEWISE_DRAIN_SECONDS, value: "10"}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: # long, since a processor that the image was not built for compiles first
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: likewise-models}
        - name: keys
          secret: {secretName: likewise-keys, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
