apiVersion: v1
kind: Service
metadata:
  name: likewise
spec:
  selector: {app.kubernetes.io/component: serve}
  ports:
    - {name: http, port: 80, targetPort: http}
