# What the training and the serving pods share. They pass the restricted Pod Security level.
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001 # a version is readable by its owner and group only
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# Otherwise the Service named likewise would set LIKEWISE_PORT to a URL.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
