#include "base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

// Its address lies inside libtenon whatever the program interposes.
static const char own_version[] = TN_VERSION;

void tn_share_own_symbols(void) {
  Dl_info library;
  if (!dladdr(own_version, &library)) return;
  void *handle = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  if (handle) dlclose(handle);
}

static tn_status open_table(const char *name, const void **table) {
  Dl_info library;
  const char *slash = dladdr(own_version, &library) ? strrchr(library.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  if (!slash || snprintf(path, sizeof path, "%.*s/libtenon-%s.so", (int)(slash - library.dli_fname),
                         library.dli_fname, name) >= PATH_MAX)
    return tn_fail(TN_UNSUPPORTED, "cannot find the folder of libtenon");

  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) return tn_fail(TN_UNSUPPORTED, "%s", dlerror());
  const char *version = dlsym(handle, "tn_module_version");
  *table = dlsym(handle, "tn_module_table");
  if (*table && version && !strcmp(version, own_version)) return NULL;
  dlclose(handle);
  return tn_fail(TN_UNSUPPORTED, "'%s' does not belong to Tenon %s", path, own_version);
}

tn_status tn_module_load(tn_module *module, void *table) {
  const void *loaded = atomic_load(&module->table);
  if (!loaded) {
    // Threads that race here all get the same table.
    TN_TRY(tn_explain(open_table(module->name, &loaded), "%s needs Tenon's %s module",
                      module->purpose, module->name));
    atomic_store(&module->table, loaded);
  }
  memcpy(table, &loaded, sizeof loaded);
  return NULL;
}
