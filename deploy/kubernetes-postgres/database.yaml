apiVersion: apps/v1
kind: Deployment
metadata:
  name: likewise
spec:
  template:
    spec:
      containers:
        - name: serve
          env:
            - {name: LIKEWISE_WRITE_KEY_FILE, value: /keys/write-key}
            - {name: LIKEWISE_LOG_DECISIONS, value: "0"} # "1" stores each decision before it is sent
            - {name: LIKEWISE_KEEP_DAYS, value: ""} # empty: no decision expires
            - name: LIKEWISE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: likewise-database, key: url}
---
# Training reads the changes too, so that an erased row does not return from an old table.
apiVersion: batch/v1
kind: Job
metadata:
  name: likewise-train
spec:
  template:
    spec:
      containers:
        - name: train
          env:
            - name: LIKEWISE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: likewise-database, key: url}
