// All that Python sees. This file is also the cffi cdef, so it has no #include and no include guard:
// C files include common.h instead. Steps count elements, not bytes. Python checks every argument.

typedef enum {
    QS_FLOOR,
    QS_AWAY,
    QS_DOUBLE,
    QS_DOUBLE_UP,
    QS_SINGLE,
    QS_RNDNU16,
    QS_F32,
    QS_F32_ZP,
    QS_F64,
    QS_F64_ZP,
    QS_F64_AWAY
} qs_rule;

typedef enum { QS_UINT8, QS_INT8, QS_INT16 } qs_dtype;

// ---- Back ends ----

typedef struct qs_backend qs_backend;

// The back ends that this CPU can run, best first, then NULL.
const qs_backend *qs_backend_at(int index);
const char *qs_backend_name(const qs_backend *backend);

// Makes this thread round to nearest, and returns what qs_restore_rounding needs to undo that.
unsigned qs_round_to_nearest(void);
void qs_restore_rounding(unsigned saved);

// ---- The output stage ----

// Every parameter is a 32-bit word, so one kind of table serves all rules. A float32 scale has its bits in
// `multiplier`. A float64 scale has its high word there and its low word in `shift`.
typedef struct {
    qs_rule rule;
    qs_dtype dtype;
    int32_t zero_point, low, high;
    ptrdiff_t channels;                         // the length of the three arrays; 1 is per tensor
    const int32_t *offset, *multiplier, *shift; // `offset` is NULL if there is none
    bool quick;                                 // set by qs_choose_shortcuts
} qs_stage;

// Call once on a new stage.
void qs_choose_shortcuts(qs_stage *stage);

typedef struct {
    ptrdiff_t size, acc_step, out_step;
} qs_axis;

// Elements are numbered along `axes`, innermost first. Element i has the channel (i / repeat) % channels.
typedef struct {
    const qs_backend *backend;
    const qs_stage *stage;
    const int32_t *acc, *bias; // `bias` is NULL if there is none
    void *out;
    ptrdiff_t bias_step, channels, repeat;
    const qs_axis *axes;
    int rank; // at least 2
} qs_job;

// Requantizes the elements numbered from `begin` up to `end`.
void qs_requantize(const qs_job *job, ptrdiff_t begin, ptrdiff_t end);

// The same for whole contiguous arrays, which saves a small call the cost of building a job in Python.
void qs_requantize_contiguous(const qs_backend *backend, const qs_stage *stage, const void *acc,
                              const void *bias, void *out, ptrdiff_t size, ptrdiff_t channels,
                              ptrdiff_t repeat);
