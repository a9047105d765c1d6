#include "terminal.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

static const double redraw_seconds = 0.1;

// A handler may run on any of the engine's threads.
static atomic_int caught_signal;

static struct {
  int width;  // Of what is on the screen.
  uint64_t first_done;
  double first_time, drawn_time;
} bar;

void print_message(const char *text) {
  hide_progress();
  fputs("tenon: ", stderr);
  tn_write_printable(stderr, text);
  fputc('\n', stderr);
}

void print_note(void *state, const char *note) {
  (void)state;
  print_message(note);
}

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void draw_bar(const char *task, uint64_t done, uint64_t total, double now) {
  char cells[BAR_WIDTH + 1] = {0};
  for (uint64_t i = 0; i < BAR_WIDTH; i++) cells[i] = i < done * BAR_WIDTH / total ? '#' : '.';
  hide_progress();
  bar.width = fprintf(stderr, "%s [%s] %" PRIu64 "/%" PRIu64, task, cells, done, total);
  if (done > bar.first_done) {
    double rate = (double)(done - bar.first_done) / (now - bar.first_time);
    bar.width += fprintf(stderr, "  %.1f/s  %.0f s left", rate, (double)(total - done) / rate);
  }
  fflush(stderr);
  bar.drawn_time = now;
}

bool show_progress(void *state, const char *task, uint64_t done, uint64_t total) {
  if (total && isatty(STDERR_FILENO)) {
    double now = now_seconds();
    if (bar.first_time == 0) {
      bar.first_time = now;
      bar.first_done = done;
    }
    if (!bar.width || now - bar.drawn_time >= redraw_seconds) draw_bar(task, done, total, now);
  }
  return !is_interrupted(state);
}

// Blanks, not an escape sequence, so that any terminal will do.
void hide_progress(void) {
  if (bar.width <= 0) return;
  fprintf(stderr, "\r%*s\r", bar.width, "");
  fflush(stderr);
  bar.width = 0;
}

tn_status flush_results(void) {
  if (fflush(stdout) == 0 && !ferror(stdout)) return NULL;
  return tn_fail(TN_IO_ERROR, "cannot write the results: %m");
}

static void remember_signal(int number) { caught_signal = number; }

void catch_interruptions(void) {
  // A write past the limit on file size then fails like one to a full disk.
  signal(SIGXFSZ, SIG_IGN);
  const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    struct sigaction action;
    // What nohup or a shell has set to be ignored stays so.
    if (sigaction(numbers[i], NULL, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    // Each further write to a closed pipe raises SIGPIPE again, which is not a user insisting.
    action = (struct sigaction){.sa_handler = remember_signal,
                                .sa_flags = numbers[i] == SIGPIPE ? 0 : (int)SA_RESETHAND};
    sigaction(numbers[i], &action, NULL);
  }
}

bool is_interrupted(void *state) {
  (void)state;
  return caught_signal != 0;
}

void resume_interruption(void) {
  if (!caught_signal) return;
  signal(caught_signal, SIG_DFL);
  raise(caught_signal);
}
