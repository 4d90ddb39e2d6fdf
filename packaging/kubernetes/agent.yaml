# Agents that keep their caches, and their runs through a restart. docs/agents.md says how to use this.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cmpd-agent
spec:
  replicas: 2
  serviceName: cmpd-agent
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: cmpd-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cmpd-agent}
    spec:
      # Templates run here, and must not get the cluster's API.
      automountServiceAccountToken: false
      # Its variables would be taken for cmpd's settings.
      enableServiceLinks: false
      # Orders get 10 minutes to finish, and then their engines up to 2 minutes to stop.
      terminationGracePeriodSeconds: 750
      securityContext: {runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
      containers:
        - name: agent
          image: cmpd # your build of the Dockerfile, of the server's version
          args: [agent, --url, "https://cmpd.example.com", --data-dir, /data/agent, --stop-grace, 10m]
          env:
            - name: CMPD_AGENT_TOKEN
              valueFrom:
                secretKeyRef: {name: cmpd-agent, key: token}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
