#!/usr/bin/env bash
# Usage: unshare -n -u slurm_cluster.sh DIR
# A one-node Slurm, reachable only inside these namespaces. Prints "ready", and stops when stdin closes.

set -euo pipefail
dir=$1
export PATH=$PATH:/usr/sbin:/sbin SLURM_CONF=$dir/slurm.conf

[[ $(readlink /proc/self/ns/uts) != $(readlink /proc/$PPID/ns/uts) ]] || exit 1 # never rename the real host
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo finds nothing while 127.0.0.1 is the only address
mkdir -p "$dir"/{state,spool}
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
NodeName=localhost CPUs=4 RealMemory=4000
PartitionName=shared Nodes=localhost Default=YES State=UP
CONF

daemons=()
trap 'kill "${daemons[@]}"; wait' EXIT
for daemon in slurmctld slurmd; do
  "$daemon" -D >"$dir/$daemon.log" 2>&1 </dev/null &
  daemons+=($!)
done
until [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; do
  ((SECONDS < 60)) || exit 1
  sleep 0.3
done
echo ready
cat
scancel --user=root
