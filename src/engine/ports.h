// A session's inputs and outputs: describing them, and checking tensors against them.
#ifndef TN_ENGINE_PORTS_H
#define TN_ENGINE_PORTS_H

#include "analysis/inference.h"

// A size that inference fixed counts for more than the file's word, and that for more than nothing.
tn_status tn_describe_ports(tn_inference *inference, const tn_port_list *ports,
                            tn_port_info **infos);
// `tensor` may be NULL.
tn_status tn_check_input(const tn_port_info *port, const tn_operand *facts,
                         const tn_tensor *tensor);

#endif
