# A custom predictor that speaks the Open Inference Protocol. It uses the Secret and the model volume of
# ../kubernetes. KServe routes /v2/models/NAME by the name below, so train with --out=/models/NAME.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: model
spec:
  predictor:
    minReplicas: 1
    enableServiceLinks: false
    containers:
      - name: kserve-container
        image: registry.example.com/likewise:0.2.0
        args: [serve, /mnt/models]
        env:
          - {name: PROTOCOL, value: v2}
          # KServe mounts a pvc:// address at /mnt/models, so new versions are followed.
          - {name: STORAGE_URI, value: "pvc://likewise-models/model"}
          - name: LIKEWISE_API_KEY
            valueFrom:
              secretKeyRef: {name: likewise-keys, key: api-key}
        ports:
          - {containerPort: 8000, protocol: TCP}
        readinessProbe:
          httpGet: {path: /v2/health/ready, port: 8000}
        resources:
          requests: {cpu: 500m, memory: 512Mi}
          limits: {cpu: "1", memory: 2Gi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
          - {name: tmp, mountPath: /tmp}
    volumes:
      - name: tmp
        emptyDir: {}
