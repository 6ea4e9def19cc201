#include "../row_loops.h"

const qs_row_loops qs_baseline_loops = {copy_bytes, copy_words, subtract};
