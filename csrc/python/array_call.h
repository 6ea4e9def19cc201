// A model's call on NumPy arrays. Checking and wrapping them in Python costs more than a small model's arithmetic.
// This header is part of the cdef. Each `void *` is a Python object, which the struct's owner keeps alive.

typedef struct {
    void *dtype;
    int rank;
    const ptrdiff_t *shape;
} qs_array_form;

// One thread at a time may use this.
typedef struct {
    const qs_backend *backend;
    const qs_step *steps;
    ptrdiff_t step_count;
    char **buffers; // the arena, and then room for a pointer to each input and each output

    const qs_array_form *inputs;
    ptrdiff_t input_count;
    void *outputs; // a tuple with the arguments of numpy.empty for each output

    void *ndarray, *empty;  // NumPy's
    ptrdiff_t header_bytes; // what every Python object starts with
} qs_array_call;

// Puts the function `call_on_arrays(address of a qs_array_call, tuple of inputs)` into a dict. That function returns a
// list of new outputs, or None if the inputs are not exactly what the steps read.
void qs_define_call_on_arrays(void *dict);
