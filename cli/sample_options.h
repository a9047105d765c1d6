// The options of the sample reader, for every command that feeds a model.
#ifndef CLI_SAMPLE_OPTIONS_H
#define CLI_SAMPLE_OPTIONS_H

#include "command.h"

extern struct poptOption sample_options[], picture_options[];

tn_status read_sample_options(tn_samples_options *samples);

#endif
