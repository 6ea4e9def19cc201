// Arm Compute Library's NEGEMMLowpOutputStage and NEGEMMLowpMatrixMultiplyCore, with bias, as a shared library.
// Each is configured beforehand, and runs on one thread.
#include "arm_compute/runtime/NEON/functions/NEGEMMLowpMatrixMultiplyCore.h"
#include "arm_compute/runtime/NEON/functions/NEGEMMLowpOutputStage.h"

#include "acl_any_version.h"

using namespace any_version;

namespace {

// A tensor over the caller's memory, with `gap` elements between its rows.
Tensor *view(void *data, TensorShape shape, DataType type, unsigned gap = 0) {
    Tensor *tensor = describe(shape, type, QuantizationInfo(1.f, 0));
    tensor->allocator()->info().TensorInfo::extend_padding(PaddingSize(0, gap, 0, 0));
    tensor->allocator()->import_memory(data);
    return tensor;
}

} // namespace

extern "C" void *acl_stage(int fixed, int is_signed, int multiplier, int shift, int offset, int min, int max) {
    auto *stage = make<GEMMLowpOutputStageInfo>();
    stage->type = fixed ? GEMMLowpOutputStageType::QUANTIZE_DOWN_FIXEDPOINT : GEMMLowpOutputStageType::QUANTIZE_DOWN;
    stage->output_data_type = is_signed ? DataType::QASYMM8_SIGNED : DataType::QASYMM8;
    stage->gemmlowp_multiplier = multiplier;
    stage->gemmlowp_shift = shift;
    stage->gemmlowp_offset = offset;
    stage->gemmlowp_min_bound = min;
    stage->gemmlowp_max_bound = max;
    return stage;
}

extern "C" void *acl_configure(void *acc, void *bias, void *out, unsigned rows, unsigned width, unsigned acc_gap,
                               unsigned out_gap, const GEMMLowpOutputStageInfo *stage) {
    use_one_thread();
    const TensorShape shape(width, rows);
    auto *function = make<NEGEMMLowpOutputStage>();
    function->configure(view(acc, shape, DataType::S32, acc_gap), view(bias, TensorShape(width), DataType::S32),
                        view(out, shape, stage->output_data_type, out_gap), *stage);
    return function;
}

extern "C" void acl_run(NEGEMMLowpOutputStage *function) { function->NEGEMMLowpOutputStage::run(); }

// `weight` has k rows of n, and is packed here.
extern "C" void *acl_configure_product(void *x, void *weight, void *bias, void *out, unsigned m, unsigned n, unsigned k,
                                       const GEMMLowpOutputStageInfo *stage) {
    use_one_thread();
    const DataType int8 = DataType::QASYMM8_SIGNED;
    auto *info = make<GEMMInfo>();
    info->set_gemmlowp_output_stage(*make<GEMMLowpOutputStageInfo>(*stage));
    auto *function = make<NEGEMMLowpMatrixMultiplyCore>(std::shared_ptr<IMemoryManager>());
    function->configure(view(x, TensorShape(k, m), int8), view(weight, TensorShape(n, k), int8),
                        view(bias, TensorShape(n), DataType::S32), view(out, TensorShape(n, m), int8), *info);
    function->NEGEMMLowpMatrixMultiplyCore::prepare();
    return function;
}

extern "C" void acl_run_product(NEGEMMLowpMatrixMultiplyCore *function) {
    function->NEGEMMLowpMatrixMultiplyCore::run();
}
