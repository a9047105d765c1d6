#ifndef TN_BASE_CORES_H
#define TN_BASE_CORES_H

// The tightest CPU quota on this process's cgroup and its ancestors, in cores, or infinity.
// `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup; versions 1 and 2 both count.
double tn_cgroup_quota(const char *membership, const char *mount);

#endif
