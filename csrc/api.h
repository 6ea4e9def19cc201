// All that Python sees. This file is also the cffi cdef, so it has no #include and no include guard:
// C files include base/common.h instead. Steps count elements, not bytes. Python checks every argument.

// The one list of rules. Every switch over it is exhaustive, or the build fails.
typedef enum {
    QS_FLOOR,
    QS_AWAY,
    QS_DOUBLE,
    QS_DOUBLE_UP,
    QS_SINGLE,
    QS_RNDNU16, // its multipliers come rounded to their top 15 bits
    QS_FLOOR_UP,
    QS_SCALE16, // its multipliers come cut to their top 15 bits, and so it is `single` on int32
    QS_F32,
    QS_F32_ZP,
    QS_F64,
    QS_F64_ZP,
    QS_F64_AWAY,
    QS_F32_OFFSET, // `f32` with a real offset
    QS_DEQUANTIZE
} qs_rule;

// Rules of one family take the same parameters.
typedef enum { QS_INTEGER, QS_FIXED_POINT, QS_SCALE32, QS_SCALE64, QS_REAL_BIAS } qs_family;

qs_family qs_rule_family(qs_rule rule);

typedef enum { QS_UINT8, QS_INT8, QS_INT16, QS_FLOAT32 } qs_dtype;

// ---- Back ends ----

typedef struct qs_backend qs_backend;

// The back ends that this CPU can run, best first, then NULL.
const qs_backend *qs_backend_at(int index);
const char *qs_backend_name(const qs_backend *backend);
const char *qs_backend_features(const qs_backend *backend); // what it needs of the CPU, under Linux's names

// Gives this thread IEEE 754's defaults: ties to even, and subnormal numbers kept. Returns what undoes that.
unsigned qs_round_to_nearest(void);
void qs_restore_rounding(unsigned saved);

// ---- The output stage ----

bool qs_all_fit_int32(const int64_t *values, ptrdiff_t count);

// Arrays with one value per channel. Those that the rule's family lacks are NULL.
typedef struct {
    const int32_t *multiplier, *shift;
    const float *scale32, *real_bias;
    const double *scale64;
} qs_parameters;

// Each level is a shorter instruction sequence than the one before, and asks more of a stage.
typedef enum { QS_GENERAL, QS_QUICK, QS_IMMEDIATE } qs_level;

typedef struct {
    qs_rule rule;
    qs_dtype dtype;
    bool wide; // its accumulators and its bias are int64, not int32
    int32_t zero_point, low, high;
    float real_low, real_high; // the clamp of a float output
    float real_bias_scale;     // for QS_F32_OFFSET
    ptrdiff_t channels;        // the length of each array; 1 is per tensor
    const int32_t *offset;     // joins the bias; NULL if there is none
    qs_parameters parameters;
    qs_level level; // the highest that this stage allows: set by qs_choose_shortcuts
} qs_stage;

// Call once on a new stage.
void qs_choose_shortcuts(qs_stage *stage);

// Turns a bias of `count` channels, in place, into what the stage's kernels add.
void qs_fold_bias(const qs_stage *stage, int32_t *bias, ptrdiff_t count);

typedef struct qs_block qs_block;

typedef struct {
    const char *instructions; // "neon", "avx2", "avx512" or "portable"
    qs_rule rule;
    qs_level level;
    void (*run)(const qs_stage *stage, const qs_block *block);
} qs_kernel;

// The kernel that runs this stage.
qs_kernel qs_kernel_for(const qs_backend *backend, const qs_stage *stage);

typedef struct {
    ptrdiff_t size, acc_step, out_step;
} qs_axis;

// Elements are numbered along `axes`, innermost first. Element i has the channel (i / repeat) % channels.
typedef struct {
    const qs_backend *backend;
    const qs_stage *stage;
    const void *acc, *bias; // `bias` is NULL if there is none
    void *out;
    ptrdiff_t bias_step, channels, repeat;
    const qs_axis *axes;
    int rank; // at least 2
} qs_job;

// Requantizes the elements numbered from `begin` up to `end`. False if there was no memory, and then nothing is
// written.
bool qs_requantize(const qs_job *job, ptrdiff_t begin, ptrdiff_t end);

// The same for whole contiguous arrays, which saves a small call the cost of building a job in Python.
bool qs_requantize_contiguous(const qs_backend *backend, const qs_stage *stage, const void *acc, const void *bias,
                              void *out, ptrdiff_t size, ptrdiff_t channels, ptrdiff_t repeat);

// ---- Layers ----

// Weights as the user holds them, by output, kernel row, kernel column and input. These steps count bytes.
typedef struct {
    const char *values;
    bool is_unsigned;
    ptrdiff_t output, row, column, input;
    const int32_t *zero_points; // one for each output
} qs_weights;

// Matrix weights are int8, packed as [group][panel][tap][run / depth][16 columns][depth].
// Depthwise weights are int16 less their zero point, packed as [panel][tap][16 columns], with an even number
// of taps. All padding is 0.
typedef struct {
    const qs_backend *backend;
    ptrdiff_t groups, group_inputs, group_outputs, height, width;
    bool dilated;    // the cells of a kernel row are apart
    bool asymmetric; // some zero point is not the middle of the type. A column of ones then gives each row's sum

    // Set by qs_plan_packing
    bool depthwise;
    int depth;
    ptrdiff_t joined_pixels; // a depthwise layer with few channels takes this many pixels at once, to fill its panels
    ptrdiff_t taps_across;   // the taps in one kernel row: 1 if the row's input values are adjacent in memory
    ptrdiff_t run;           // the input values in one tap, rounded up to the depth
    ptrdiff_t panel_bytes, group_panels, panel_count;

    // Set by qs_place_packing and qs_pack
    char *panels;
    int64_t *sums;                       // of each output's weights, less their zero point
    int32_t *wrapped_sums, *zero_points; // those as int32, and the zero points of the packed weights
    bool holds_least;                    // some weight is -128. Only a back end that can use this looks for it
} qs_packed;

// Returns the bytes that qs_place_packing needs. Where they do not fit ptrdiff_t, the plan is of no use.
int64_t qs_plan_packing(qs_packed *packed);
void qs_place_packing(qs_packed *packed, void *memory);

// Packs the panels from `begin` up to `end`.
void qs_pack(qs_packed *packed, const qs_weights *weights, ptrdiff_t begin, ptrdiff_t end);

typedef enum { QS_ZEROS, QS_CIRCULAR, QS_REFLECT, QS_REPLICATE } qs_padding_mode;

// One spatial axis of a convolution. `before` is the padding at its start.
typedef struct {
    ptrdiff_t input, output, kernel, stride, dilation, before;
} qs_extent;

typedef struct {
    ptrdiff_t image, row, pixel, channel;
} qs_steps;

// How an input value v gets into a patch: as (v ^ flip) >> shift & mask.
typedef struct {
    bool from_words, to_words;
    uint16_t flip, shift, mask;
} qs_conversion;

typedef enum {
    QS_TWO_PASSES,     // a kernel writes sums, and the stage reads them
    QS_FUSED_MATRIX,   // a matrix kernel finishes its sums in registers
    QS_FUSED_DEPTHWISE // a depthwise kernel does
} qs_path;

// A convolution, bound to one shape and layout. A matrix product is a 1x1 convolution of one row of pixels.
typedef struct {
    qs_packed weights;
    const qs_stage *stage; // NULL to write the sums. Its channels repeat for each of the weights' joined pixels
    bool wide;             // the sums are exact in int64, and do not wrap in int32
    qs_dtype input_dtype;
    int32_t zero_point;

    ptrdiff_t images;
    qs_extent y, x;
    qs_padding_mode padding_mode;
    qs_steps in, out;

    // Set by qs_plan_layer. int16 input that a kernel cannot take whole goes as two planes: its low and its high bytes.
    int planes;
    qs_conversion conversion; // of the first plane
    ptrdiff_t joined_pixels;  // that of the weights if the layout allows it, else 1
    qs_path path;
    bool in_place; // the kernel reads the input where it lies, with no patch
    // An item is one patch of output pixels by one slab of columns. A fused depthwise kernel has its own items.
    ptrdiff_t patch_rows, patch_columns, slab_columns, patches_down, patches_across, slabs, items;
    int64_t scratch_bytes; // Python refuses a layer where this does not fit ptrdiff_t

    // Set by qs_prepare_layer
    void *prepared; // all else that does not change from call to call
    // The bias, with what the input's zero point adds
    int64_t *wide_bias;
    int32_t *bias; // that wrapped, and through qs_fold_bias
    // Only if it is `wide`:
    int32_t *high_bias; // the bias over 256, saturated
    bool always_fits;   // no input takes a sum of one plane, with its bias, beyond int32
} qs_layer;

// Returns the bytes that qs_prepare_layer needs.
ptrdiff_t qs_plan_layer(qs_layer *layer);

// Does all the work that does not depend on the input. `bias` has one value for each output, or is NULL.
void qs_prepare_layer(qs_layer *layer, const int64_t *bias, void *memory);

// What one call of a matrix product gives each of its rows. An array may be NULL, and its step is 0 or 1.
typedef struct {
    const int32_t *zero_points; // in place of the layer's
    const float *scales;        // times those of QS_DEQUANTIZE
    ptrdiff_t zero_point_step, scale_step;
} qs_rows;

// Computes the items from `begin` up to `end`. `rows` may be NULL. False if there was no memory, and then nothing is
// written.
bool qs_run_layer(const qs_layer *layer, const void *input, void *out, const qs_rows *rows, ptrdiff_t begin,
                  ptrdiff_t end);

// One axis of a batch of matrix products. These steps count bytes.
typedef struct {
    ptrdiff_t size, a_step, b_step, out_step;
} qs_batch_axis;

// Matrix products whose weights serve once. An item packs one slab of one product's columns, and uses it at once.
typedef struct {
    qs_layer layer; // of one product, with nothing planned
    qs_weights b;
    const int64_t *bias;
    const qs_batch_axis *axes; // innermost first
    int rank;
    ptrdiff_t slab_columns;
} qs_products;

// As qs_run_layer. `rows` runs through the whole batch.
bool qs_run_products(const qs_products *products, const void *a, void *out, const qs_rows *rows, ptrdiff_t begin,
                     ptrdiff_t end);

// ---- Models ----
// A model is a list of steps on contiguous tensors. Each header in model/steps/ declares one kind of step, and is part
// of the cdef too. A step's items are its output's elements, unless its header says otherwise.

// A constant, or a place in one of the call's buffers that moves on with each sample.
typedef struct {
    const char *constant;
    int buffer;
    ptrdiff_t offset, sample_bytes;
} qs_operand;

enum { QS_MOST_INPUTS = 2 };

typedef struct qs_work qs_work;

typedef struct {
    void (*run)(const void *parameters, const qs_work *work);
    const void *parameters;
    qs_operand inputs[QS_MOST_INPUTS], output;
    ptrdiff_t begin, end; // its items
} qs_step;

// The bytes of scratch memory that a step may use, unless it asks for more.
enum { QS_STEP_SCRATCH = 16384 };

// Runs the steps on each of `samples` samples. The first buffer starts with their scratch memory, at a cache line.
void qs_run_steps(const qs_backend *backend, const qs_step *steps, ptrdiff_t count, char *const *buffers,
                  ptrdiff_t samples);
