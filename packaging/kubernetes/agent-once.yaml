# A new pod for each order. docs/agents.md says how to use this.
apiVersion: batch/v1
kind: Job
metadata:
  name: cmpd-agent-once
spec:
  # This many pods wait for an order, and each that exits is replaced.
  parallelism: 2
  completions: 1000000
  backoffLimit: 1000000
  template:
    metadata:
      labels: {app.kubernetes.io/name: cmpd-agent-once}
    spec:
      # A container that crashes comes back on the same folder, and hands in its run.
      restartPolicy: OnFailure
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
          args: [agent, --once, --url, "https://cmpd.example.com", --data-dir, /data/agent, --stop-grace, 10m]
          env:
            - name: CMPD_AGENT_TOKEN
              valueFrom:
                secretKeyRef: {name: cmpd-agent, key: token}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          emptyDir: {}
