// Spreadsheets, through libxlsxwriter.
#include "report/modules/xlsx.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xlsxwriter.h>

#include "base/module.h"

enum { MOST_TEXT_BYTES = 32767 };

struct tn_workbook {
  lxw_workbook *workbook;
  lxw_worksheet *sheet;
  size_t sheet_count;
  int error;
};

// The library does not check the writes to its temporary files, so errno has to tell.
static void note_outcome(tn_workbook *book, lxw_error outcome) {
  if (book->error) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO)
    book->error = errno;
  else if (outcome)
    book->error = outcome == LXW_ERROR_MEMORY_MALLOC_FAILED ? ENOMEM : EIO;
}

static tn_workbook *open_book(const char *path) {
  tn_workbook *book = calloc(1, sizeof *book);
  if (!book) return NULL;
  book->workbook = workbook_new_opt(path, &(lxw_workbook_options){.constant_memory = LXW_TRUE});
  if (book->workbook) return book;
  free(book);
  return NULL;
}

// NULL after an error.
static lxw_worksheet *sheet_for(tn_workbook *book, size_t row) {
  errno = 0;
  if (!book->error && row / LXW_ROW_MAX == book->sheet_count) {
    book->sheet = workbook_add_worksheet(book->workbook, NULL);
    book->sheet_count++;
    note_outcome(book, book->sheet ? LXW_NO_ERROR : LXW_ERROR_CREATING_TMPFILE);
  }
  return book->error ? NULL : book->sheet;
}

static void put_text(tn_workbook *book, size_t row, size_t column, char *text) {
  lxw_worksheet *sheet = sheet_for(book, row);
  if (!sheet) return;
  size_t end = strnlen(text, MOST_TEXT_BYTES);
  while ((text[end] & 0xC0) == 0x80) end--;
  text[end] = '\0';
  note_outcome(book,
               worksheet_write_string(sheet, row % LXW_ROW_MAX, (lxw_col_t)column, text, NULL));
}

static void put_number(tn_workbook *book, size_t row, size_t column, double number) {
  lxw_worksheet *sheet = sheet_for(book, row);
  if (!sheet) return;
  note_outcome(book,
               worksheet_write_number(sheet, row % LXW_ROW_MAX, (lxw_col_t)column, number, NULL));
}

static int close_book(tn_workbook *book) {
  errno = 0;
  note_outcome(book, workbook_close(book->workbook));
  int error = book->error;
  free(book);
  return error;
}

TN_MODULE_TABLE(tn_xlsx_module) = {
    .open = open_book, .put_text = put_text, .put_number = put_number, .close = close_book};
