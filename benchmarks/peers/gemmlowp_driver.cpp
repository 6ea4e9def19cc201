// gemmlowp's fixed-point output pipeline, with bias, to uint8, as a shared library.
#include <gemmlowp/public/gemmlowp.h>

#include <algorithm>

namespace gl = gemmlowp;

using Source = gl::MatrixMap<const int32_t, gl::MapOrder::ColMajor>;
using Target = gl::MatrixMap<uint8_t, gl::MapOrder::ColMajor>;
using Bias = gl::VectorMap<const int32_t, gl::VectorShape::Col>;
using Pipeline = std::tuple<gl::OutputStageBiasAddition<Bias>, gl::OutputStageQuantizeDownInt32ByFixedPoint,
                            gl::OutputStageSaturatingCastToUint8>;

template <int Lanes, int Rows> struct Block {
    using Registers = gl::RegisterBlock<int32_t, Lanes, Rows>;
    explicit Block(const Pipeline &pipeline) : executor(pipeline) {}
    __attribute__((always_inline)) void run(const Source &from, Target *to, int x, int y) const {
        executor.Execute(gl::Load<Registers>(from, x, y), to, x, y, x, y);
    }
    gl::OutputPipelineExecutor<Pipeline, Registers> executor;
};

// Walks bands of `Rows` rows in the block sizes of gemmlowp's own unpack step; returns the next row.
template <int Rows> __attribute__((flatten)) int bands(const Pipeline pipeline, const Source &from, Target to, int y) {
    const Block<8, Rows> eight(pipeline);
    const Block<4, Rows> four(pipeline);
    const Block<1, Rows> one(pipeline);
    const Source source = from;
    const int width = source.rows(), rows = source.cols();
    for (; y + Rows <= rows; y += Rows) {
        int x = 0;
        for (; x + 8 <= width; x += 8) eight.run(source, &to, x, y);
        for (; x + 4 <= width; x += 4) four.run(source, &to, x, y);
        for (; x < width; x++) one.run(source, &to, x, y);
    }
    return y;
}

extern "C" __attribute__((flatten)) void gemmlowp_fixed(const int32_t *acc, const int32_t *bias, uint8_t *out, int rows,
                                                        int width, int multiplier, int shift, int zero_point) {
#ifdef __AVX2__ // the pipeline has no AVX2 blocks, so gemmlowp is at its best through its AVX2 primitives
    const auto scale = [=](auto x) {
        using Lanes = decltype(x);
        const Lanes high = gl::SaturatingRoundingDoublingHighMul(x, gl::Dup<Lanes>(multiplier));
        return gl::Add(gl::RoundingDivideByPOT(high, shift), gl::Dup<Lanes>(zero_point));
    };
    const auto load = [](const int32_t *p) { return _mm256_loadu_si256((const __m256i *)p); };
    for (; rows; rows--, acc += width, out += width) {
        int x = 0;
        for (; x + 8 <= width; x += 8) {
            const __m256i y = scale(gl::Add(load(acc + x), load(bias + x)));
            const __m128i half = _mm_packs_epi32(_mm256_castsi256_si128(y), _mm256_extracti128_si256(y, 1));
            _mm_storel_epi64((__m128i *)(out + x), _mm_packus_epi16(half, half));
        }
        for (; x < width; x++) out[x] = std::min(255, std::max(0, scale(acc[x] + bias[x])));
    }
#else
    const Pipeline pipeline{{Bias(bias, width)}, {multiplier, shift, zero_point}, {}};
    const Source from(acc, width, rows);
    const Target to(out, width, rows);
    bands<1>(pipeline, from, to, bands<4>(pipeline, from, to, 0));
#endif
}
