#include "model/work.h"

#include "model/steps/resize.h"

void qs_resize_step(const void *parameters, const qs_work *work) {
    const qs_resize resize = *(const qs_resize *)parameters;
    const ptrdiff_t bytes = resize.pixel_bytes;
    for (ptrdiff_t row = work->begin; row < work->end; row++) {
        const ptrdiff_t source = row / resize.height * resize.input_height + resize.rows[row % resize.height];
        const uint8_t *from = work->inputs[0] + source * resize.input_width * bytes;
        uint8_t *to = work->out + row * resize.width * bytes;
        for (ptrdiff_t x = 0; x < resize.width; x++) memcpy(to + x * bytes, from + resize.columns[x] * bytes, bytes);
    }
}
