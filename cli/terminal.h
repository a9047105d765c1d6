// Messages, the progress bar and interruption.
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "tenon/tenon.h"

// "tenon: <text>" on stderr.
void print_message(const char *text);
// The same, as a callback for the sample reader.
void print_note(void *state, const char *note);

// A progress callback, which draws only if stderr is a terminal.
bool show_progress(void *state, const char *task, uint64_t done, uint64_t total);
// Call it before writing anything: the bar comes back at the next step.
void hide_progress(void);

// Fails if anything written to stdout so far was lost.
tn_status flush_results(void);

// Lets the first signal that would end the program stop the command instead, so that it removes
// its temporary files. A second one ends the program at once.
void catch_interruptions(void);
bool is_interrupted(void *state);
// Dies of the signal that was caught, if any, so that a shell sees the true cause.
void resume_interruption(void);

#endif
