// Tables for a terminal: one pass measures the columns, and a second writes them.
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "report/printable.h"
#include "report/table.h"

#define CUT_MARK ".."

enum {
  GAP = 2,
  DEFAULT_DIGITS = 4,
  NUMBER_BYTES = 40,
  NARROWEST_CUT = 10,
  // Without a terminal, a longer cell pushes the rest of its own row aside rather than every row.
  WIDEST_PADDING = 64,
};

typedef struct column_layout {
  size_t width;
  bool right_aligned;
} column_layout;

typedef struct layout {
  const tn_table *table;
  column_layout *columns;
  bool cuts;
  FILE *stream;
} layout;

size_t tn_terminal_width(FILE *stream) {
  enum { USUAL_WIDTH = 80 };
  int descriptor = fileno(stream);
  if (descriptor < 0 || !isatty(descriptor)) return 0;
  struct winsize size;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static tn_bytes cell_text(const tn_cell *cell, const tn_column *column, char *number) {
  if (cell->kind == TN_CELL_TEXT) return cell->text;
  *number = '\0';
  if (cell->kind == TN_CELL_INTEGER) snprintf(number, NUMBER_BYTES, "%" PRId64, cell->integer);
  if (cell->kind == TN_CELL_REAL)
    snprintf(number, NUMBER_BYTES, "%.*g", column->digits ? column->digits : DEFAULT_DIGITS,
             cell->real);
  return (tn_bytes){number, strlen(number)};
}

static tn_status measure_row(void *state, size_t row, const tn_cell *cells, tn_arena *scratch) {
  (void)row, (void)scratch;
  const layout *page = state;
  for (size_t i = 0; i < page->table->column_count; i++) {
    char number[NUMBER_BYTES];
    size_t width = tn_printable_width(cell_text(&cells[i], &page->table->columns[i], number));
    column_layout *column = &page->columns[i];
    if (page->cuts || width <= WIDEST_PADDING) column->width = TN_MAX(column->width, width);
    column->right_aligned |= page->table->columns[i].right_aligned ||
                             cells[i].kind == TN_CELL_INTEGER || cells[i].kind == TN_CELL_REAL;
  }
  return NULL;
}

// Numbers are never cut.
static column_layout *widest_to_cut(const layout *page, bool only_yielding, size_t floor) {
  column_layout *widest = NULL;
  for (size_t i = 0; i < page->table->column_count; i++) {
    column_layout *column = &page->columns[i];
    bool yields = page->table->columns[i].yields;
    if (!yields && (only_yielding || column->right_aligned)) continue;
    if (column->width > (widest ? widest->width : floor)) widest = column;
  }
  return widest;
}

// Columns that yield go first, but not so far that the others stay whole at any price.
static void fit(const layout *page, size_t width) {
  static const struct {
    bool only_yielding;
    size_t floor;
  } rounds[] = {{true, 3 * (size_t)NARROWEST_CUT},
                {false, 3 * (size_t)NARROWEST_CUT},
                {true, NARROWEST_CUT},
                {false, NARROWEST_CUT},
                {false, NARROWEST_CUT / 2}};
  size_t total = 0;
  for (size_t i = 0; i < page->table->column_count; i++) {
    page->columns[i].width = TN_MIN(page->columns[i].width, TN_MAX(width, NUMBER_BYTES));
    total += page->columns[i].width + (i ? GAP : 0);
  }
  for (size_t i = 0; i < TN_COUNT_OF(rounds); i++) {
    for (; total > width; total--) {
      column_layout *column = widest_to_cut(page, rounds[i].only_yielding, rounds[i].floor);
      if (!column) break;
      column->width--;
    }
  }
}

// Blanks are owed until something follows them, so that no line ends in any.
static void write_cell(const layout *page, const column_layout *column, tn_bytes text,
                       size_t *owed) {
  size_t width = tn_printable_width(text);
  bool is_cut = page->cuts && width > column->width;
  tn_bytes tail = {0};
  if (is_cut) {
    size_t room = column->width - strlen(CUT_MARK);
    tail = tn_printable_tail(text, room / 2);
    text = tn_printable_head(text, room - tn_printable_width(tail));
    width = tn_printable_width(text) + strlen(CUT_MARK) + tn_printable_width(tail);
  }
  size_t padding = column->width - TN_MIN(width, column->width);
  if (column->right_aligned) *owed += padding;
  if (width) {
    tn_write_blanks(page->stream, *owed);
    *owed = 0;
  }
  tn_write_escaped(page->stream, text, false);
  if (is_cut) fputs(CUT_MARK, page->stream);
  tn_write_escaped(page->stream, tail, false);
  *owed += GAP + (column->right_aligned ? 0 : padding);
}

static tn_status write_row(void *state, size_t row, const tn_cell *cells, tn_arena *scratch) {
  (void)row, (void)scratch;
  const layout *page = state;
  size_t owed = 0;
  for (size_t i = 0; i < page->table->column_count; i++) {
    char number[NUMBER_BYTES];
    write_cell(page, &page->columns[i], cell_text(&cells[i], &page->table->columns[i], number),
               &owed);
  }
  fputc('\n', page->stream);
  return NULL;
}

tn_status tn_table_write_text(const tn_table *table, size_t width, FILE *stream) {
  tn_arena arena = {table->context};
  layout page = {table, .cuts = width > 0, .stream = stream};
  tn_status status = TN_NEW(&arena, page.columns, table->column_count);
  if (!status) status = tn_table_visit(table, measure_row, &page);
  if (!status && width) fit(&page, width);
  if (!status) status = tn_table_visit(table, write_row, &page);
  tn_arena_free(&arena);
  return status;
}
