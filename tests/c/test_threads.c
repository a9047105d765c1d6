// The thread pool, and counting cores.
#include <dirent.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/pool.h"
#include "support.h"

static void count_task(const void *counts, size_t task) { ((int *)counts)[task]++; }

static bool runs_each_task_once(tn_team team, size_t tasks) {
  int counts[64] = {0};
  tn_parallel_for(team, tasks, count_task, counts);
  for (size_t i = 0; i < TN_COUNT_OF(counts); i++)
    if (counts[i] != (i < tasks)) return false;
  return true;
}

static void every_task_runs_once(void **state) {
  (void)state;
  for (int round = 0; round < 300; round++) {
    tn_team team = tn_pool_borrow(context->pool, (int)random_between(1, 6));
    for (int job = 0; job < 10; job++)
      assert_true(runs_each_task_once(team, (size_t)random_between(0, 64)));
    tn_pool_return(team);
  }
}

static void a_busy_pool_lends_nobody(void **state) {
  (void)state;
  tn_team first = tn_pool_borrow(context->pool, 3);
  tn_team second = tn_pool_borrow(context->pool, 3);
  assert_int_equal(first.size, 3);
  assert_int_equal(second.size, 1);
  assert_true(runs_each_task_once(second, 9));
  tn_pool_return(second);
  tn_pool_return(first);
}

// Returns only once every task has started, which takes as many threads as tasks.
static void meet(const void *arrived, size_t task) {
  (void)task;
  atomic_int *count = (atomic_int *)arrived;
  for (++*count; *count < 3;) sched_yield();
}

static void meet_on_three_threads(void) {
  atomic_int arrived = 0;
  tn_team team = tn_pool_borrow(context->pool, 3);
  tn_parallel_for(team, 3, meet, &arrived);
  tn_pool_return(team);
}

static int count_running_threads(void) {
  int running = 0;
  DIR *folder = opendir("/proc/self/task");
  assert_non_null(folder);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    char line[512] = "";
    (void)snprintf(line, sizeof line, "/proc/self/task/%s/stat", entry->d_name);
    FILE *file = *entry->d_name == '.' ? NULL : fopen(line, "re");
    if (!file) continue;
    running += fgets(line, sizeof line, file) && strstr(line, ") R ");
    (void)fclose(file);
  }
  if (folder) closedir(folder);
  return running;
}

static void idle_workers_sleep_and_wake(void **state) {
  (void)state;
  meet_on_three_threads();
  for (int waited = 0; waited < 3000 && count_running_threads() > 1; waited++) usleep(10000);
  assert_true(count_running_threads() <= 1);
  meet_on_three_threads();
}

static void the_pool_restarts_after_fork(void **state) {
  (void)state;
#ifdef TN_UNDER_QEMU
  // qemu-user 7.2 aborts when the child of a threaded process starts a thread.
  skip();
#endif
  meet_on_three_threads();
  pid_t child = fork();
  if (!child) {
    alarm(60);
    meet_on_three_threads();
    _exit(0);
  }
  int outcome = -1;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

static void write_file(const char *name, const char *text) {
  FILE *file = fopen(temporary_path(name), "we");
  assert_true(file && fputs(text, file) >= 0);
  assert_true(file && fclose(file) == 0);
}

static double quota_for(const char *membership) {
  write_file("membership", membership);
  return tn_cgroup_quota(temporary_path("membership"), temporary_path("."));
}

static void quotas_come_from_either_cgroup_version(void **state) {
  (void)state;
  const char *folders[] = {"pod", "pod/app", "cpu", "cpu/job"};
  for (size_t i = 0; i < TN_COUNT_OF(folders); i++)
    assert_int_equal(mkdir(temporary_path(folders[i]), 0700), 0);
  write_file("pod/app/cpu.max", "max 100000\n");
  assert_true(isinf(quota_for("0::/pod/app\n")));
  write_file("pod/cpu.max", "250000 100000\n");
  assert_true(quota_for("0::/pod/app\n") == 2.5);
  write_file("cpu/job/cpu.cfs_quota_us", "-1\n");
  write_file("cpu/job/cpu.cfs_period_us", "50000\n");
  assert_true(isinf(quota_for("3:cpu,cpuacct:/job\n")));
  write_file("cpu/job/cpu.cfs_quota_us", "200000\n");
  assert_true(quota_for("4:cpuset:/other\n3:cpu,cpuacct:/job\n") == 4);
  assert_true(isinf(quota_for("4:cpuset:/job\n")));
  write_file("cpu.max", "50000 100000\n");
  assert_true(quota_for("0::/\n") == 0.5);
}

static void cores_follow_the_affinity(void **state) {
  (void)state;
  cpu_set_t before;
  cpu_set_t one;
  assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
  assert_in_range(tn_usable_cores(), 1, CPU_COUNT(&before));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(tn_usable_cores(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(every_task_runs_once),
                                     TEST(a_busy_pool_lends_nobody),
                                     TEST(idle_workers_sleep_and_wake),
                                     TEST(the_pool_restarts_after_fork),
                                     TEST(quotas_come_from_either_cgroup_version),
                                     TEST(cores_follow_the_affinity)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
