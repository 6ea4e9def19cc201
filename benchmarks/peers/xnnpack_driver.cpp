// XNNPACK's int8 fully connected operator as a shared library. xnnpack_run has packed weights and one thread.
#include <xnnpack.h>

extern "C" void *xnnpack_configure(const int8_t *x, const int8_t *weight, const int32_t *bias, int8_t *out, int m,
                                   int n, int k, float scale) {
    xnn_operator_t op = nullptr;
    const bool failed = xnn_initialize(nullptr) ||
                        xnn_create_fully_connected_nc_qs8(k, n, k, n, 0, 1, scale, weight, bias, 0, 1, INT8_MIN,
                                                          INT8_MAX, 0, nullptr, nullptr, &op) ||
                        xnn_reshape_fully_connected_nc_qs8(op, m, nullptr) ||
                        xnn_setup_fully_connected_nc_qs8(op, x, out);
    return failed ? nullptr : op;
}

extern "C" void xnnpack_run(void *op) { xnn_run_operator(static_cast<xnn_operator_t>(op), nullptr); }
