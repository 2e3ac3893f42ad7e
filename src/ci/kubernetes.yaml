# Runs ecg in shards, and merges them.
#
#   kubectl apply -f ecg-kubernetes.yaml
#   kubectl wait --for=condition=complete --timeout=1h job/ecg
#   kubectl logs --selector=job-name=ecg --container=merge --tail=-1
#   kubectl delete job ecg     # before the next run; the volume keeps each shard's corpus
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ecg
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 5Gi }
---
# Nothing gets in or out, if the cluster's network plug-in enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ecg
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: ecg }
  policyTypes: [Ingress, Egress]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ecg
spec:
  completionMode: Indexed
  # To change the number of shards, change these two and SHARDS.
  completions: 4
  parallelism: 4
  backoffLimit: 4
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels: { app.kubernetes.io/name: ecg }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - { name: results, persistentVolumeClaim: { claimName: ecg } }
        - { name: merged, emptyDir: { sizeLimit: 2Gi } }
        - { name: tmp, emptyDir: { sizeLimit: 2Gi } }
      initContainers:
        - name: shard
          # Fill this in: an image with sh, ecg, and in /project your code with its dependencies.
          image: &image registry.invalid/your-project:tag
          workingDir: /project
          env: &env
            - { name: SHARDS, value: "4" }
            - { name: BUDGET, value: 10m }
            - { name: RESULTS, value: /results }
            - name: INDEX
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']" } }
            - name: RUN
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" } }
          command:
            - sh
            - -euc
            - |
              seed=$(echo "$RUN" | cksum | cut -d ' ' -f 1)
              status=0
              ecg run --shard "$((INDEX + 1))/$SHARDS" --seed "$seed" --budget "$BUDGET" --sandbox local || status=$?
              # 1 means open bugs, and 2 that none of this shard's targets could run.
              [ "$status" -le 2 ] || exit "$status"
              echo "$RUN $status" > .ecg/finished
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # ecg starts a job for each core, and each job has several workers.
          resources: &resources
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 4Gi, ephemeral-storage: 5Gi }
          volumeMounts:
            - { name: results, mountPath: /project/.ecg, subPathExpr: shard-$(INDEX) }
            - { name: tmp, mountPath: /tmp }
      containers:
        # The pod that finishes last merges, so none waits. If two do so at once, each writes the same.
        - name: merge
          image: *image
          workingDir: /project
          env: *env
          command:
            - sh
            - -euc
            - |
              set --
              for shard in "$RESULTS"/shard-*; do
                if grep -qs "^$RUN " "$shard/finished"; then set -- "$@" "$shard"; fi
              done
              if [ "$#" -lt "$SHARDS" ]; then
                echo "$# of $SHARDS shards have finished. The last one merges."
                exit 0
              fi
              if ! grep -qs "^$RUN [01]" "$RESULTS"/shard-*/finished; then
                echo "No shard could run anything: see the logs of their containers named shard." >&2
                exit 2
              fi
              ecg merge "$@"
              out="$RESULTS/.draft-$INDEX"
              rm -rf "$out"
              mkdir "$out"
              # 2 means that there is nothing to promote.
              ecg promote --all --patch "$out/guards.patch" --sandbox local || [ $? = 2 ]
              ecg list
              ecg report --html "$out/report.html"
              cp -R .ecg/evidence .ecg/journal.jsonl "$out" || [ ! -e .ecg/evidence ]
              mv -T "$out" "$RESULTS/run-$RUN" || [ -d "$RESULTS/run-$RUN" ]
              rm -rf "$out"
              echo "The evidence, the report and new guards are on the volume, in run-$RUN."
          securityContext: *confined
          resources: *resources
          volumeMounts:
            - { name: merged, mountPath: /project/.ecg }
            - { name: results, mountPath: /results }
            - { name: tmp, mountPath: /tmp }
