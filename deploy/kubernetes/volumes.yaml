apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: likewise-models
spec:
  accessModes: [ReadWriteMany] # replicas on any node follow what the Job writes
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: likewise-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
