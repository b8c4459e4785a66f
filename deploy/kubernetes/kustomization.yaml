# The Secret likewise-keys is not here: docs/deployment.md has the command that makes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - volumes.yaml
  - train.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
labels:
  - pairs: {app.kubernetes.io/name: likewise}
    includeSelectors: true
patches:
  - path: confined.yaml
    target: {kind: Deployment|Job}
images:
  - name: likewise
    newName: registry.example.com/likewise
    newTag: 0.2.0
