// Arm Compute Library's two output-stage kernels, with bias, to uint8, as a shared library.
// acl_run is the kernel's run() alone: no configure(), no scheduler, one thread.
#include <memory>

#include "arm_compute/core/ITensor.h"
#include "arm_compute/core/NEON/kernels/NEGEMMLowpQuantizeDownInt32ScaleKernel.h"
#include "arm_compute/core/NEON/kernels/NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPointKernel.h"
#include "arm_compute/core/TensorInfo.h"

namespace acl = arm_compute;

namespace {

// A tensor over the caller's memory, whose rows are `step` elements apart.
class View : public acl::ITensor {
public:
    View(void *data, acl::TensorShape shape, acl::DataType type, unsigned step) : data_(data), info_(shape, 1, type) {
        info_.extend_padding(acl::PaddingSize(0, step - shape.x(), 0, 0));
    }
    acl::ITensorInfo *info() const override { return &info_; }
    acl::ITensorInfo *info() override { return &info_; }
    uint8_t *buffer() const override { return static_cast<uint8_t *>(data_); }

private:
    void *data_;
    mutable acl::TensorInfo info_;
};

struct Job {
    View acc, bias, out;
    acl::GEMMLowpOutputStageInfo info; // the integer kernel keeps a pointer to it
    std::unique_ptr<acl::INEKernel> kernel;
};

} // namespace

extern "C" void *acl_configure(void *acc, void *bias, void *out, unsigned rows, unsigned width, unsigned acc_step,
                               unsigned out_step, int fixed, int multiplier, int shift, int offset, int min, int max) {
    const acl::TensorShape shape(width, rows);
    auto *job = new Job{{acc, shape, acl::DataType::S32, acc_step},
                        {bias, acl::TensorShape(width), acl::DataType::S32, width},
                        {out, shape, acl::DataType::QASYMM8, out_step},
                        {},
                        {}};
    if (fixed) {
        auto kernel = std::make_unique<acl::NEGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPointKernel>();
        kernel->configure(&job->acc, &job->bias, &job->out, multiplier, shift, offset, min, max);
        job->kernel = std::move(kernel);
    } else {
        job->info.type = acl::GEMMLowpOutputStageType::QUANTIZE_DOWN;
        job->info.gemmlowp_multiplier = multiplier;
        job->info.gemmlowp_shift = shift;
        job->info.gemmlowp_offset = offset;
        job->info.gemmlowp_min_bound = min;
        job->info.gemmlowp_max_bound = max;
        job->info.output_data_type = acl::DataType::QASYMM8;
        auto kernel = std::make_unique<acl::NEGEMMLowpQuantizeDownInt32ScaleKernel>();
        kernel->configure(&job->acc, &job->bias, &job->out, &job->info);
        job->kernel = std::move(kernel);
    }
    return job;
}

extern "C" void acl_run(void *job) {
    acl::INEKernel &kernel = *static_cast<Job *>(job)->kernel;
    kernel.run(kernel.window(), acl::ThreadInfo{});
}
