// Compiled once for each instruction set, which ECLUSE_ISA and ECLUSE_TABLE name.

#include "inference/kernels/attention.h"
#include "inference/kernels/rows.h"

namespace ecluse::inference {

namespace isa = ECLUSE_ISA;

constinit const Kernels ECLUSE_TABLE = {
    .from_f16 = isa::from_f16,
    .from_bf16 = isa::from_bf16,
    .from_int8 = isa::from_int8,
    .from_int4 = isa::from_int4,
    .scale_groups = isa::scale_groups,
    .is_finite = isa::is_finite,
    .to_bf16 = isa::to_bf16,
    .spread = isa::spread,
    .to_unsigned_bytes = isa::to_unsigned_bytes,
    .to_signed_bytes = isa::to_signed_bytes,
    .from_products = isa::from_products,
    .add = isa::add,
    .multiply = isa::multiply,
    .dot = isa::dot,
    .normalise = isa::normalise,
    .rotate = isa::rotate,
    .activate = isa::activate<false>,
    .activate_roughly = isa::activate<true>,
    .f32_attention = isa::Attention<isa::F32Words>::kernels(),
#ifdef __AVX512F__
    .bf16_attention = isa::Attention<isa::Bf16Words>::kernels(),
#endif
};

}  // namespace ecluse::inference
