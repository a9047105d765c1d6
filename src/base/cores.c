#include "base/cores.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tenon/context.h"

// The numbers that a small file starts with; "max" and a missing file give zeros.
static void read_numbers(const char *folder, const char *name, double numbers[2]) {
  char path[PATH_MAX];
  char line[64] = "";
  FILE *file = NULL;
  if (snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX) file = fopen(path, "re");
  if (file) {
    if (!fgets(line, sizeof line, file)) line[0] = '\0';
    (void)fclose(file);
  }
  char *rest;
  numbers[0] = (double)strtoll(line, &rest, 10);
  numbers[1] = (double)strtoll(rest, NULL, 10);
}

static double folder_quota(const char *folder) {
  double quota[2];
  read_numbers(folder, "cpu.max", quota);
  if (quota[0] <= 0) {
    double period[2];
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    quota[1] = period[0];
  }
  return quota[0] > 0 && quota[1] > 0 ? quota[0] / quota[1] : INFINITY;
}

static bool lists_cpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ","));)
    if (!strcmp(name, "cpu")) return true;
  return false;
}

double tn_cgroup_quota(const char *membership, const char *mount) {
  FILE *file = fopen(membership, "re");
  if (!file) return INFINITY;
  double tightest = INFINITY;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file)) {
    // "hierarchy:controllers:path", with no controllers in version 2.
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    if (!group) continue;
    const char *tree = *controllers ? "/cpu" : "";
    if (*tree && !lists_cpu(controllers)) continue;
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s/", mount, tree, group) >= PATH_MAX) continue;
    // A container sees its own group at the root, so the walk goes all the way up.
    for (char *slash; (slash = strrchr(folder + strlen(mount) + strlen(tree), '/'));) {
      *slash = '\0';
      tightest = fmin(tightest, folder_quota(folder));
    }
  }
  (void)fclose(file);
  return tightest;
}

int tn_usable_cores(void) {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : (double)sysconf(_SC_NPROCESSORS_ONLN);
  // Rounded down: threads that overrun a quota are stopped for the rest of its period.
  return (int)fmax(1, fmin(cores, tn_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup")));
}
