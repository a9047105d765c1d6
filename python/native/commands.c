// The commands `run` and `bench`. Results are tuples in the order of _commands.py's classes.
#include "job.h"

static PyObject *make_class(const void *classes, size_t index) {
  const tn_ranked_class *ranked = (const tn_ranked_class *)classes + index;
  return Py_BuildValue("ndO&", (Py_ssize_t)ranked->index, ranked->score, text_from_string,
                       ranked->label);
}

static PyObject *make_class_row(const void *output, size_t row) {
  const tn_output_result *result = output;
  return tuple_from_items(result->classes + row * result->class_count, result->class_count,
                          make_class);
}

static PyObject *make_output(const void *outputs, size_t index) {
  const tn_output_result *output = (const tn_output_result *)outputs + index;
  PyObject *array = value_from_tensor(output->tensor);
  if (!array) return NULL;
  return Py_BuildValue(
      "O&NdddnO&N", text_from_string, output->name, array, output->minimum, output->maximum,
      output->mean, (Py_ssize_t)output->non_finite_count, text_from_string, output->file,
      tuple_from_items(output, output->classes ? output->row_count : 0, make_class_row));
}

static tn_status on_result(void *state, const tn_sample_result *result) {
  command_job *job = state;
  call_take_gil(&job->call);
  if (!job->call.raised)
    Py_DecRef(PyObject_CallFunction(
        job->on_result, "O&O&O&N", text_from_string, result->name, text_from_string, result->path,
        text_from_string, result->error,
        tuple_from_items(result->outputs, result->output_count, make_output)));
  return job_resume(job);
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *arguments) {
  command_job job = {0};
  tn_run_request request = {.on_result = on_result};
  PyObject *options;
  bool done = PyArg_ParseTuple(arguments, "OO&O&O&O&O", &options, parse_count, &request.batch,
                               parse_count, &request.top, parse_optional_path, &request.labels,
                               parse_optional_path, &request.output_folder, &job.on_result) &&
              job_parse(&job, options);
  if (done) {
    request.job = job.options;
    call_release_gil(&job.call);
    done = call_finish(&job.call, tn_run(job.context, &request));
  }
  job_free(&job);
  return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *make_shape(const tn_shape_info *shape) {
  return Py_BuildValue("sN", tn_dtype_name(shape->type), tuple_from_dims(shape->rank, shape->dims));
}

static PyObject *make_bench_input(const void *inputs, size_t index) {
  const tn_bench_input *input = (const tn_bench_input *)inputs + index;
  return Py_BuildValue("O&O&", text_from_string, input->name, make_shape, &input->shape);
}

static PyObject *make_node(const void *nodes, size_t index) {
  const tn_node_label *node = (const tn_node_label *)nodes + index;
  return Py_BuildValue("O&O&", text_from_string, node->name, text_from_string, node->op_type);
}

static PyObject *make_step(const void *steps, size_t index) {
  const tn_bench_step *step = (const tn_bench_step *)steps + index;
  return Py_BuildValue("sNO&dd", step->kernel,
                       tuple_from_items(step->nodes, step->node_count, make_node), make_shape,
                       &step->output, step->median_ms, step->share);
}

static PyObject *make_bench_result(const tn_bench_result *result) {
  PyObject *inputs = tuple_from_items(result->inputs, result->input_count, make_bench_input);
  if (!inputs) return NULL;
  return Py_BuildValue(
      "NNnsiddnddddd", inputs, tuple_from_items(result->steps, result->step_count, make_step),
      (Py_ssize_t)result->total_step_count, result->isa, result->threads, result->load_ms,
      result->first_run_ms, (Py_ssize_t)result->runs, result->median_ms, result->mean_ms,
      result->minimum_ms, result->p90_ms, result->maximum_ms);
}

static PyObject *bench(PyObject *Py_UNUSED(module), PyObject *arguments) {
  command_job job = {0};
  tn_bench_request request = {0};
  PyObject *options, *report = NULL;
  if (PyArg_ParseTuple(arguments, "OO&O&dO&", &options, parse_count, &request.warmup, parse_count,
                       &request.runs, &request.seconds, parse_count, &request.steps) &&
      job_parse(&job, options)) {
    request.job = job.options;
    tn_bench_result *result = NULL;
    call_release_gil(&job.call);
    if (call_finish(&job.call, tn_bench(job.context, &request, &result)))
      report = make_bench_result(result);
    if (result) tn_bench_result_free(result);
  }
  job_free(&job);
  return report;
}

PyMethodDef command_functions[] = {
    {"run", run, METH_VARARGS},
    {"bench", bench, METH_VARARGS},
    {NULL},
};
