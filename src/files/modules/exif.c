// EXIF data is a TIFF file. Its header gives the byte order and the place of the first directory,
// which is a count and then entries of a tag (2 bytes), a type (2), a count (4) and a value (4).
#include "files/modules/decoders.h"

enum { HEADER_SIZE = 8, ENTRY_SIZE = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };

static size_t read_number(const uint8_t *exif, size_t offset, size_t size) {
  bool big_endian = exif[0] == 'M';
  size_t number = 0;
  for (size_t i = 0; i < size; i++)
    number = number << 8 | exif[offset + (big_endian ? i : size - 1 - i)];
  return number;
}

int tn_exif_orientation(const uint8_t *exif, size_t size) {
  if (size < HEADER_SIZE || read_number(exif, 2, 2) != 42) return 1;
  size_t directory = read_number(exif, 4, 4);
  if (directory > size - 2) return 1;
  size_t count = read_number(exif, directory, 2);
  for (size_t entry = directory + 2; count-- && entry + ENTRY_SIZE <= size; entry += ENTRY_SIZE) {
    if (read_number(exif, entry, 2) != ORIENTATION_TAG) continue;
    size_t value =
        read_number(exif, entry + 8, read_number(exif, entry + 2, 2) == TYPE_LONG ? 4 : 2);
    return value >= 1 && value <= 8 ? (int)value : 1;
  }
  return 1;
}
