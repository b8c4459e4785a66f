apiVersion: batch/v1
kind: Job
metadata:
  name: likewise-train
spec:
  backoffLimit: 0 # the same table would be refused again
  template:
    metadata:
      labels: {app.kubernetes.io/component: train}
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: likewise
          args: [train, /data/table.csv, --target=label, --out=/models/model]
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 8Gi}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: likewise-data}
        - name: models
          persistentVolumeClaim: {claimName: likewise-models}
        - name: tmp
          emptyDir: {}
