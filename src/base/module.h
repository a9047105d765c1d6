// Modules: parts of Tenon that need another library, loaded on first use from beside libtenon.
// A module exports one table of functions, and calls back only through the public interface.
#ifndef TN_BASE_MODULE_H
#define TN_BASE_MODULE_H

#include <stdatomic.h>

#include "base/status.h"

// Declare one as a static variable. A module stays loaded for the life of the process.
typedef struct tn_module {
  const char *name;     // The file is libtenon-<name>.so.
  const char *purpose;  // For messages, such as "reading pictures".
  _Atomic(const void *) table;
} tn_module;

// Stores the module's table in the pointer that `table` points to. Fails with TN_UNSUPPORTED.
tn_status tn_module_load(tn_module *module, void *table);

// In a module: `TN_MODULE_TABLE(type) = {...};`
#define TN_MODULE_TABLE(type)                         \
  TN_API const char tn_module_version[] = TN_VERSION; \
  TN_API const type tn_module_table

// Lets libraries that are loaded later call libtenon without being linked to it, even where the
// program loaded it privately, as Python does.
void tn_share_own_symbols(void);

#endif
