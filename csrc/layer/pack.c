// Puts weights in the form that a back end's kernels read, and sums them.
#include "layer/packed.h"

enum { FEW_CHANNELS = 32 };

// Returns the fewest pixels whose channels fill whole panels. Many channels waste few lanes, so they are not joined.
static ptrdiff_t pixels_to_join(ptrdiff_t channels) {
    ptrdiff_t pixels = 1;
    while (channels < FEW_CHANNELS && pixels * channels % PANEL) pixels *= 2;
    return pixels;
}

int64_t qs_plan_packing(qs_packed *packed) {
    const ptrdiff_t outputs = outputs_of(packed);
    const bool filters_one_channel = outputs == 1 && terms_of(packed) > 1;
    const bool depthwise = packed->group_inputs == 1 && outputs > 0 && (packed->groups > 1 || filters_one_channel);
    packed->depthwise = depthwise;
    packed->depth = depthwise ? 1 : packed->backend->packing.depth;
    packed->joined_pixels = depthwise ? pixels_to_join(outputs) : 1;
    packed->taps_across = depthwise || packed->groups > 1 || packed->dilated ? packed->width : 1;
    packed->run = round_up(packed->group_inputs * packed->width / packed->taps_across, packed->depth);
    const int64_t taps = taps_of(packed);
    const int64_t column_length = depthwise ? taps + taps % 2 : taps * packed->run;
    const int64_t panel_bytes = PANEL * column_length * weight_bytes(packed);
    packed->panel_bytes = (ptrdiff_t)panel_bytes;
    const ptrdiff_t columns = columns_of(packed) * packed->joined_pixels + (has_sum_column(packed) ? 1 : 0);
    packed->group_panels = ceil_div(columns, PANEL);
    packed->panel_count = groups_of(packed) * packed->group_panels;
    const int64_t tables = (int64_t)table_length(packed) * (int)(sizeof(int64_t) + 2 * sizeof(int32_t));
    return CACHE_LINE + tables + packed->panel_count * panel_bytes;
}

void qs_place_packing(qs_packed *packed, void *memory) {
    const ptrdiff_t length = table_length(packed);
    packed->sums = line_start(memory);
    packed->wrapped_sums = (int32_t *)(packed->sums + length);
    packed->zero_points = packed->wrapped_sums + length;
    packed->panels = (char *)(packed->zero_points + length);
    packed->holds_least = false;
    memset(packed->sums, 0, packed->panels - (char *)packed->sums);
}

// Subtracting 128 from both a weight and its zero point keeps their difference, so uint8 weights are packed as int8.
QS_INLINE uint8_t flip_of(const qs_weights *weights) { return weights->is_unsigned ? 0x80 : 0; }
QS_INLINE int32_t zero_point_of(const qs_weights *weights, ptrdiff_t output) {
    return weights->zero_points[output] - flip_of(weights);
}

// ---- Depthwise ----

static void pack_depthwise(const qs_packed *packed, const qs_weights *weights, ptrdiff_t panel) {
    int16_t *cells = memset(packed->panels + panel * packed->panel_bytes, 0, packed->panel_bytes);
    const ptrdiff_t first = panel * PANEL, end = min(first + PANEL, outputs_of(packed) * packed->joined_pixels);
    for (ptrdiff_t column = first; column < end; column++) {
        const ptrdiff_t output = column % outputs_of(packed);
        for (ptrdiff_t y = 0; y < packed->height; y++)
            for (ptrdiff_t x = 0; x < packed->width; x++) {
                const char value = weights->values[output * weights->output + y * weights->row + x * weights->column];
                const int16_t weight = (int16_t)((int8_t)(value ^ flip_of(weights)) - zero_point_of(weights, output));
                cells[(y * packed->width + x) * PANEL + column - first] = weight;
                packed->sums[column] += weight;
            }
        packed->wrapped_sums[column] = wrap(packed->sums[column]);
    }
}

// ---- Matrices ----

// Evenly spaced weights of one tap, and the panels of their columns. They are its values from `first` on.
typedef struct {
    const char *from;
    char *to;
    ptrdiff_t columns, count, first, column_step, step, panel_bytes;
    uint8_t flip;
} stretch;

// `depth` is a constant in these four. A cell is that many values of one column.

QS_INLINE void pack_values(stretch part, int depth, ptrdiff_t first_column, ptrdiff_t first_value) {
    for (ptrdiff_t column = first_column; column < part.columns; column++) {
        char *to = part.to + column / PANEL * part.panel_bytes + column % PANEL * depth;
        for (ptrdiff_t i = first_value; i < part.count; i++) {
            const size_t place = part.first + i;
            to[place / depth * depth * PANEL + place % depth] =
                (char)(part.from[column * part.column_step + i * part.step] ^ part.flip);
        }
    }
}

// Where the values of a column are adjacent, a cell moves at once.
QS_INLINE void move_cells(stretch part, int depth) {
    const uint64_t flips = part.flip * 0x0101010101010101u;
    for (ptrdiff_t panel = 0; panel < part.columns / PANEL; panel++)
        for (ptrdiff_t i = 0; i + depth <= part.count; i += depth)
            FOR_EACH (column, PANEL) {
                uint64_t cell = 0;
                memcpy(&cell, part.from + (panel * PANEL + column) * part.column_step + i, depth);
                cell ^= flips;
                memcpy(part.to + panel * part.panel_bytes + (part.first + i) * PANEL + column * depth, &cell, depth);
            }
}

// Where the columns are adjacent, `depth` rows are interleaved, each read from end to end.
QS_INLINE void interleave_rows(stretch part, int depth) {
    enum { ROWS_AHEAD = 16 }; // a slab's rows are too short for the hardware to follow
    for (ptrdiff_t i = 0; i + depth <= part.count; i += depth)
        for (ptrdiff_t panel = 0; panel < part.columns / PANEL; panel++) {
            char rows[8][PANEL], *to = part.to + panel * part.panel_bytes + (part.first + i) * PANEL;
            FOR_EACH (row, depth) memcpy(rows[row], part.from + (i + row) * part.step + panel * PANEL, PANEL);
            if (panel % (CACHE_LINE / PANEL) == 0)
                FOR_EACH (row, depth) prefetch(part.from, (i + row + ROWS_AHEAD) * part.step + panel * PANEL);
            QS_VECTORISE
            for (int column = 0; column < PANEL; column++)
                FOR_EACH (row, depth) to[column * depth + row] = (char)(rows[row][column] ^ part.flip);
        }
}

QS_INLINE void pack_cells(stretch part, int depth) {
    stretch whole = part;
    whole.columns = part.first % depth || (part.step != 1 && part.column_step != 1) ? 0 : part.columns & -PANEL;
    if (part.step == 1)
        move_cells(whole, depth);
    else
        interleave_rows(whole, depth);
    pack_values(whole, depth, 0, part.count & -depth);
    pack_values(part, depth, whole.columns, 0);
}

static void pack_stretch(stretch part, int depth) {
    switch (depth) {
    case 1: pack_cells(part, 1); break;
    case 2: pack_cells(part, 2); break;
    case 4: pack_cells(part, 4); break;
    default: QS_ASSERT(depth == 8); pack_cells(part, 8);
    }
}

// Packs `columns` outputs of `weights` from its first on, the first of them as column `lane` of the panel `to`.
static void pack_columns(const qs_packed *packed, qs_weights weights, ptrdiff_t columns, char *to, ptrdiff_t lane) {
    const ptrdiff_t inputs = packed->group_inputs, cells_in_tap = packed->width / packed->taps_across;
    const ptrdiff_t together = weights.column == inputs * weights.input ? cells_in_tap : 1;
    for (ptrdiff_t y = 0; y < packed->height; y++)
        for (ptrdiff_t x = 0; x < packed->width; x += together) {
            const ptrdiff_t tap = y * packed->taps_across + x / cells_in_tap;
            const stretch part = {weights.values + y * weights.row + x * weights.column,
                                  to + tap * packed->run * PANEL + lane * packed->depth,
                                  columns,
                                  together * inputs,
                                  x % cells_in_tap * inputs,
                                  weights.output,
                                  weights.input,
                                  packed->panel_bytes,
                                  flip_of(&weights)};
            pack_stretch(part, packed->depth);
        }
}

// The back end's own kernel sums the columns of a few panels, as their product with a row of ones.
enum { SUMMED_COLUMNS = 4 * PANEL };
static void sum_columns(const qs_packed *packed, const char *panel, int64_t *sums, ptrdiff_t columns) {
    enum { AT_ONCE = 1024, OVER_READ = 64 };
    __extension__ static const uint8_t byte_ones[] = {[0 ... AT_ONCE + OVER_READ] = 1};
    __extension__ static const uint16_t word_ones[] = {[0 ... AT_ONCE + OVER_READ] = 1};
    const char *ones = packed->backend->packing.input == QS_WORDS ? (const char *)word_ones : (const char *)byte_ones;
    const ptrdiff_t length = packed->panel_bytes / PANEL, start = 0;
    for (ptrdiff_t done = 0; done < length; done += AT_ONCE) {
        int32_t acc[SUMMED_COLUMNS];
        const qs_product product = {ones,
                                    &start,
                                    &start,
                                    panel + done * PANEL,
                                    .acc = acc,
                                    .rows = 1,
                                    .columns = columns,
                                    .panel_bytes = packed->panel_bytes,
                                    .tap_count = 1,
                                    .run = min(length - done, AT_ONCE),
                                    .holds_least = true};
        packed->backend->matrix(&product);
        for (ptrdiff_t i = 0; i < columns; i++) sums[i] += acc[i];
    }
}

// sum(w - z) = sum(w) - z * terms. The structs come by value, because no store can alias a copy.
QS_INLINE void apply_zero_points(qs_packed packed, qs_weights weights, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t output = begin; output < end; output++) packed.zero_points[output] = zero_point_of(&weights, output);
    if (packed.asymmetric)
        for (ptrdiff_t output = begin; output < end; output++)
            packed.sums[output] -= packed.zero_points[output] * (int64_t)terms_of(&packed);
    for (ptrdiff_t output = begin; output < end; output++) packed.wrapped_sums[output] = wrap(packed.sums[output]);
}

// The panels of one group from `begin` up to `end`.
static void pack_matrix(qs_packed *packed, const qs_weights *weights, ptrdiff_t group, ptrdiff_t begin, ptrdiff_t end) {
    const ptrdiff_t panel_bytes = packed->panel_bytes, bytes = (end - begin) * panel_bytes;
    const ptrdiff_t first = group * packed->group_outputs + begin * PANEL;
    const ptrdiff_t columns = min(end * PANEL, packed->group_outputs) - begin * PANEL;
    char *panels = packed->panels + (group * packed->group_panels + begin) * panel_bytes;
    char *ragged = panels + columns / PANEL * panel_bytes;

    char *padded = taps_of(packed) * packed->run == terms_of(packed) ? ragged : panels;
    memset(padded, 0, panels + bytes - padded);
    qs_weights from_first = *weights;
    from_first.values += first * weights->output;
    pack_columns(packed, from_first, columns, panels, 0);
    if (has_sum_column(packed) && end == packed->group_panels)
        pack_columns(packed, (qs_weights){.values = "\1"}, 1, ragged, columns % PANEL);

    if (packed->backend->packing.spares_least && memchr(panels, 0x80, bytes)) packed->holds_least = true;
    for (ptrdiff_t done = 0; done < columns; done += SUMMED_COLUMNS)
        sum_columns(packed, panels + done / PANEL * panel_bytes, packed->sums + first + done,
                    min(SUMMED_COLUMNS, columns - done));
    apply_zero_points(*packed, *weights, first, first + columns);
}

void qs_pack(qs_packed *packed, const qs_weights *weights, ptrdiff_t begin, ptrdiff_t end) {
    QS_ASSERT(0 <= begin && begin <= end && end <= packed->panel_count);
    const ptrdiff_t each = packed->group_panels;
    if (packed->depthwise) {
        for (ptrdiff_t panel = begin; panel < end; panel++) pack_depthwise(packed, weights, panel);
        return;
    }
    for (ptrdiff_t panel = begin; panel < end; panel += each - panel % each) {
        const ptrdiff_t group = panel / each;
        pack_matrix(packed, weights, group, panel % each, min(end - group * each, each));
    }
}
