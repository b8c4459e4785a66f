apiVersion: batch/v1
kind: CronJob
metadata:
  name: likewise-purge
  labels: {app.kubernetes.io/name: likewise}
spec:
  schedule: "17 3 * * *" # an erased row leaves the answers at once, and the disks by the next night
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {app.kubernetes.io/name: likewise, app.kubernetes.io/component: purge}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: {} # this, and the container's, are filled in by kustomization.yaml
          containers:
            - name: purge
              image: likewise
              args: [purge, /models/model]
              securityContext: {}
              env:
                - name: LIKEWISE_DATABASE_URL
                  valueFrom:
                    secretKeyRef: {name: likewise-database, key: url}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: likewise-models}
            - name: tmp
              emptyDir: {}
