#include "model/work.h"

#include "model/steps/fill.h"

void qs_fill_step(const void *parameters, const qs_work *work) {
    const qs_fill *fill = parameters;
    uint8_t *const out = work->out + work->begin * fill->size;
    const ptrdiff_t bytes = (work->end - work->begin) * fill->size;
    if (fill->size == 1) {
        memset(out, *(const uint8_t *)fill->value, bytes);
    } else if (bytes > 0) { // each copy doubles the part that is filled
        memcpy(out, fill->value, fill->size);
        for (ptrdiff_t done = fill->size; done < bytes; done *= 2) memcpy(out + done, out, min(done, bytes - done));
    }
}
