# ../kubernetes with rows that can change, and a place to log decisions.
# The Secret likewise-database is not here: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../kubernetes
  - purge.yaml
patches:
  - path: database.yaml
replacements: # purging runs the image of training, confined in the same way
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.image]
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.securityContext}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.securityContext]
  - source: {kind: Job, fieldPath: spec.template.spec.securityContext}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.securityContext]
