// Registering users' own operators: functions, descriptors and the plug-ins that hold them.
#include <dlfcn.h>
#include <inttypes.h>

#include "analysis/runnable.h"
#include "base/module.h"
#include "graph/weight.h"
#include "onnx/link.h"
#include "onnx/onnx.h"
#include "onnx/text.h"
#include "ops/registry.h"
#include "ops/user_operator.h"
#include "tenon/plugin.h"

static tn_status read_library(tn_context *context, tn_bytes file, const char *path,
                              tn_model **library) {
  if (tn_looks_like_protobuf(file)) return tn_onnx_read_bytes(context, file, path, library);
  tn_buffer *protobuf;
  TN_TRY(tn_functions_to_protobuf(context, file, &protobuf));
  return tn_onnx_read(context, protobuf, path, library);
}

// A caller's model could not load this weight, and many callers will read it at once.
static tn_status load_for_good(tn_weight *weight, void *library) {
  tn_tensor *tensor;
  TN_TRY(tn_weight_detach(library, weight, &tensor));
  weight->in_memory = true;
  weight->is_external = false;
  memset(&weight->external, 0, sizeof weight->external);
  return NULL;
}

static tn_status check_graph(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_check_definitions(graph);
}

// Inlining would tie a value that the function does not define to the caller's graph.
static tn_status prepare_function(tn_model *library, tn_function *function) {
  if (!function->name || !*function->name) return tn_fail(TN_BAD_MODEL, "it has no name");
  TN_TRY(tn_function_visit_graphs(function, check_graph, NULL));
  return tn_visit_weights(&tn_function_message, function, load_for_good, library);
}

static void free_library(void *library) { tn_model_free(library); }

static tn_status register_functions(tn_context *context, tn_bytes file, const char *path) {
  tn_model *library;
  TN_TRY(read_library(context, file, path, &library));
  TN_TRY(tn_arena_adopt(tn_registry_arena(context->registry), free_library, library));
  if (!library->functions.count) return tn_fail(TN_BAD_MODEL, "it defines no function");
  for (size_t i = 0; i < library->functions.count; i++) {
    tn_function *function = library->functions.items[i];
    TN_TRY(tn_explain(prepare_function(library, function), "function '%s'",
                      tn_or_empty(function->name)));
    TN_TRY(tn_registry_add_function(context->registry, function));
  }
  return NULL;
}

tn_status tn_register_function_bytes(tn_context *context, const void *data, size_t size,
                                     const char *path) {
  tn_status status = register_functions(context, (tn_bytes){data, size}, path);
  return path ? tn_explain(status, "%s", path) : status;
}

tn_status tn_register_functions(tn_context *context, const char *path) {
  tn_buffer *file;
  TN_TRY(tn_buffer_map_file(context, path, &file));
  tn_status status = tn_register_function_bytes(context, file->data, file->size, path);
  tn_buffer_release(file);
  return status;
}

tn_status tn_register_operator(tn_context *context, const tn_operator *op) {
  const tn_operator *adopted;
  TN_TRY(tn_adopt_operator(tn_registry_arena(context->registry), op, &adopted));
  return tn_registry_add_operator(context->registry, adopted);
}

static tn_status register_table(tn_context *context, void *library) {
  const tn_plugin *(*entry)(void) = dlsym(library, "tn_plugin_entry");
  const tn_plugin *plugin = entry ? entry() : NULL;
  if (!plugin) return tn_fail(TN_BAD_INPUT, "it is not a plug-in for Tenon: it has no TN_PLUGIN");
  if (plugin->abi != TN_PLUGIN_ABI)
    return tn_fail(TN_UNSUPPORTED,
                   "it was built for version %" PRIu32
                   " of the plug-in ABI, but Tenon %s has version %d; build it again with this "
                   "Tenon's headers",
                   plugin->abi, tn_version(), TN_PLUGIN_ABI);
  // The descriptors have the size that the plug-in was built with.
  const tn_operator *op = plugin->operators;
  for (size_t i = 0; i < plugin->count; i++, op = (const void *)((const char *)op + op->size))
    TN_TRY(tn_reclassify(tn_register_operator(context, op), TN_BAD_ARGUMENT, TN_BAD_INPUT));
  return NULL;
}

static void close_plugin(void *library) { dlclose(library); }

tn_status tn_register_plugin(tn_context *context, const char *path) {
  tn_arena *arena = tn_registry_arena(context->registry);
  // A bare name would be looked for in the system's folders.
  const char *file;
  TN_TRY(tn_arena_format(arena, &file, "%s%s", strchr(path, '/') ? "" : "./", path));
  tn_share_own_symbols();
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (!library) return tn_fail(TN_IO_ERROR, "cannot load the plug-in: %s", dlerror());
  TN_TRY(tn_arena_adopt(arena, close_plugin, library));
  return tn_explain(register_table(context, library), "%s", path);
}
