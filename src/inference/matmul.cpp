#include "inference/matmul.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <array>
#include <mutex>
#include <vector>

// clang-format off
#define ECLUSE_DNNL_COMMON(X)                                                                \
  X(status2str) X(get_effective_cpu_isa) X(set_primitive_cache_capacity) X(engine_create)    \
  X(stream_create) X(stream_wait) X(stream_destroy)                                          \
  X(memory_create) X(memory_destroy) X(memory_desc_get_size)                                 \
  X(primitive_attr_create) X(primitive_attr_set_scratchpad_mode)                             \
  X(reorder_primitive_desc_create) X(primitive_desc_query_md) X(primitive_desc_destroy)      \
  X(primitive_create) X(primitive_execute) X(primitive_destroy)
#if DNNL_VERSION_MAJOR >= 3
#define ECLUSE_DNNL_FUNCTIONS(X) ECLUSE_DNNL_COMMON(X)                                       \
  X(memory_desc_create_with_tag) X(memory_desc_destroy) X(matmul_primitive_desc_create)
#else
#define ECLUSE_DNNL_FUNCTIONS(X) ECLUSE_DNNL_COMMON(X)                                       \
  X(memory_desc_init_by_tag) X(matmul_desc_init) X(primitive_desc_create)
#endif
// clang-format on

namespace ecluse::inference {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, dnnl_status_t (*)(T*)>;

// oneDNN's functions, without their prefix. Linking it would slow the start of every command.
struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define ECLUSE_DECLARE(name) decltype(&::dnnl_##name) name = nullptr;
  ECLUSE_DNNL_FUNCTIONS(ECLUSE_DECLARE)
#undef ECLUSE_DECLARE
  void (*set_threads)(int) = nullptr;
  dnnl_engine_t engine = nullptr;
  dnnl_primitive_attr_t attributes = nullptr;

  [[nodiscard]] Result<> check(dnnl_status_t status) const {
    if (status != dnnl_success) return fail("oneDNN failed: {}", status2str(status));
    return {};
  }
  template <typename T, typename Create, typename... Arguments>
  Result<Owned<T>> make(Create create, dnnl_status_t (*destroy)(T*), Arguments... arguments) const {
    // OpenMP keeps this number for each thread, and oneDNN reads it when it plans and when it runs.
    if (set_threads != nullptr) set_threads(1);
    T* made = nullptr;
    ECLUSE_TRY(check(create(&made, arguments...)));
    return Owned<T>(made, destroy);
  }
};

Result<Library> open_library() {
  const char* const name = ECLUSE_DNNL_SONAME;
  void* const handle = ::dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return fail("cannot load oneDNN ({}); install libdnnl-dev", ::dlerror());
  Library dnnl;
  const auto find = [&]<typename Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(::dlsym(handle, symbol));
    return function != nullptr;
  };
#define ECLUSE_FIND(function) \
  if (!find(dnnl.function, "dnnl_" #function)) return fail("{} lacks dnnl_" #function, name);
  ECLUSE_DNNL_FUNCTIONS(ECLUSE_FIND)
#undef ECLUSE_FIND
  find(dnnl.set_threads, "omp_set_num_threads");
  ECLUSE_TRY(dnnl.check(dnnl.set_primitive_cache_capacity(0)));  // Each Matmul keeps its own.
  ECLUSE_TRY(dnnl.check(dnnl.engine_create(&dnnl.engine, dnnl_cpu, 0)));
  ECLUSE_TRY(dnnl.check(dnnl.primitive_attr_create(&dnnl.attributes)));
  // With the caller's scratch memory, many threads can run one primitive.
  ECLUSE_TRY(dnnl.check(
      dnnl.primitive_attr_set_scratchpad_mode(dnnl.attributes, dnnl_scratchpad_mode_user)));
  return dnnl;
}

const Result<Library>& library() {
  static const Result<Library> kLibrary = open_library();
  return kLibrary;
}

using Plan = Owned<dnnl_primitive_desc>;
using Dimensions = std::array<dnnl_dim_t, DNNL_MAX_NDIMS>;

#if DNNL_VERSION_MAJOR >= 3
using Layout = Owned<dnnl_memory_desc>;
using LayoutView = const_dnnl_memory_desc_t;

Result<Layout> layout(Dimensions size, dnnl_data_type_t type, dnnl_format_tag_t order) {
  const Library& dnnl = *library();
  return dnnl.make(dnnl.memory_desc_create_with_tag, dnnl.memory_desc_destroy, 2, size.data(), type,
                   order);
}

Result<Plan> plan_matmul(LayoutView rows, LayoutView weights, LayoutView out) {
  const Library& dnnl = *library();
  return dnnl.make(dnnl.matmul_primitive_desc_create, dnnl.primitive_desc_destroy, dnnl.engine,
                   rows, weights, nullptr, out, dnnl.attributes);
}
#else
using Layout = std::unique_ptr<dnnl_memory_desc_t>;
using LayoutView = const dnnl_memory_desc_t*;

Result<Layout> layout(Dimensions size, dnnl_data_type_t type, dnnl_format_tag_t order) {
  const Library& dnnl = *library();
  auto made = std::make_unique<dnnl_memory_desc_t>();
  ECLUSE_TRY(dnnl.check(dnnl.memory_desc_init_by_tag(made.get(), 2, size.data(), type, order)));
  return made;
}

Result<Plan> plan_matmul(LayoutView rows, LayoutView weights, LayoutView out) {
  const Library& dnnl = *library();
  dnnl_matmul_desc_t matmul;
  ECLUSE_TRY(dnnl.check(dnnl.matmul_desc_init(&matmul, rows, weights, nullptr, out)));
  return dnnl.make(dnnl.primitive_desc_create, dnnl.primitive_desc_destroy, &matmul,
                   dnnl.attributes, dnnl.engine, nullptr);
}
#endif

class Primitive {
 public:
  struct Operand {
    int role;
    const void* data;
  };

  static Result<std::unique_ptr<Primitive>> create(Plan plan) {
    const Library& dnnl = *library();
    ECLUSE_ASSIGN(auto code, dnnl.make(dnnl.primitive_create, dnnl.primitive_destroy, plan.get()));
    return std::make_unique<Primitive>(std::move(plan), std::move(code));
  }
  Primitive(Plan plan, Owned<dnnl_primitive> code)
      : plan_(std::move(plan)), code_(std::move(code)) {}

  [[nodiscard]] LayoutView layout_of(int role) const {
    return library()->primitive_desc_query_md(plan_.get(), dnnl_query_exec_arg_md, role);
  }

  Result<> run(std::vector<Operand> operands, Buffer<char>& scratch) const {
    const Library& dnnl = *library();
    if (const auto bytes = dnnl.memory_desc_get_size(layout_of(DNNL_ARG_SCRATCHPAD)); bytes > 0) {
      ECLUSE_TRY(scratch.reserve(bytes));
      operands.push_back({DNNL_ARG_SCRATCHPAD, scratch.data()});
    }
    std::vector<Owned<dnnl_memory>> memories;
    std::vector<dnnl_exec_arg_t> arguments;
    for (const auto [role, data] : operands) {
      ECLUSE_ASSIGN(auto memory, dnnl.make(dnnl.memory_create, dnnl.memory_destroy, layout_of(role),
                                           dnnl.engine, const_cast<void*>(data)));
      arguments.push_back({role, memories.emplace_back(std::move(memory)).get()});
    }
    ECLUSE_ASSIGN(const auto stream, dnnl.make(dnnl.stream_create, dnnl.stream_destroy, dnnl.engine,
                                               dnnl_stream_default_flags));
    ECLUSE_TRY(dnnl.check(dnnl.primitive_execute(
        code_.get(), stream.get(), static_cast<int>(arguments.size()), arguments.data())));
    return dnnl.check(dnnl.stream_wait(stream.get()));
  }

 private:
  Plan plan_;
  Owned<dnnl_primitive> code_;
};

struct Types {
  dnnl_data_type_t rows, weights, out;
};

Types types_of(Precision precision) {
  if (precision == Precision::kInt8) return {dnnl_u8, dnnl_s8, dnnl_s32};
  if (precision == Precision::kBf16) return {dnnl_bf16, dnnl_bf16, dnnl_f32};
  return {dnnl_f32, dnnl_f32, dnnl_f32};
}

class DnnlMatmul final : public Matmul {
 public:
  DnnlMatmul(dnnl_dim_t inputs, dnnl_dim_t outputs, Types types)
      : inputs_(inputs), outputs_(outputs), types_(types) {}

  // oneDNN chooses the weights' layout for a full block, and the smaller blocks share it.
  Result<> prepare() {
    const Library& dnnl = *library();
    ECLUSE_ASSIGN(const Layout any,
                  layout({inputs_, outputs_}, types_.weights, dnnl_format_tag_any));
    ECLUSE_ASSIGN(by_steps_.back(), primitive(kBlockRows, any.get()));
    packed_ = by_steps_.back()->layout_of(DNNL_ARG_WEIGHTS);
    ECLUSE_ASSIGN(const Layout given, layout({inputs_, outputs_}, types_.weights, dnnl_ba));
    ECLUSE_ASSIGN(Plan plan,
                  dnnl.make(dnnl.reorder_primitive_desc_create, dnnl.primitive_desc_destroy,
                            given.get(), dnnl.engine, packed_, dnnl.engine, dnnl.attributes));
    ECLUSE_ASSIGN(packer_, Primitive::create(std::move(plan)));
    return {};
  }

  [[nodiscard]] Result<Buffer<char>> pack(const char* weights) const override {
    Buffer<char> packed;
    Buffer<char> scratch;
    ECLUSE_TRY(packed.reserve(library()->memory_desc_get_size(packed_)));
    ECLUSE_TRY(packer_->run({{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, packed.data()}}, scratch));
    return packed;
  }

  Result<> multiply(const void* rows, std::size_t count, const Buffer<char>& packed, float* out,
                    Buffer<char>& scratch) const override {
    std::unique_ptr<Primitive>& sized = by_steps_[(count - 1) / kRowStep];
    if (const std::lock_guard lock(mutex_); !sized) {
      ECLUSE_ASSIGN(sized, primitive(round_up(count, kRowStep), packed_));
    }
    return sized->run(
        {{DNNL_ARG_SRC, rows}, {DNNL_ARG_WEIGHTS, packed.data()}, {DNNL_ARG_DST, out}}, scratch);
  }

 private:
  Result<std::unique_ptr<Primitive>> primitive(dnnl_dim_t count, LayoutView weights) const {
    ECLUSE_ASSIGN(const Layout rows, layout({count, inputs_}, types_.rows, dnnl_ab));
    ECLUSE_ASSIGN(const Layout out, layout({count, outputs_}, types_.out, dnnl_ab));
    return plan_matmul(rows.get(), weights, out.get()).and_then(Primitive::create);
  }

  dnnl_dim_t inputs_;
  dnnl_dim_t outputs_;
  Types types_;
  LayoutView packed_ = nullptr;
  std::unique_ptr<Primitive> packer_;
  mutable std::mutex mutex_;
  mutable std::array<std::unique_ptr<Primitive>, kBlockRows / kRowStep> by_steps_;
};

}  // namespace

Result<Processor> Processor::find() {
  if (!library()) return tl::unexpected(library().error());
  Processor found{.kernels = &kBaselineKernels};
#ifdef __x86_64__
  const auto has = [isa = library()->get_effective_cpu_isa()](dnnl_cpu_isa_t wanted) {
    return (isa & wanted) == wanted;
  };
  if (has(dnnl_cpu_isa_avx2)) found.kernels = &kAvx2Kernels;
  if (has(dnnl_cpu_isa_avx512_core)) found.kernels = &kAvx512Kernels;
  found.has_bf16 = has(dnnl_cpu_isa_avx512_core_bf16);
  found.has_int8 = has(dnnl_cpu_isa_sse41);
  const bool has_vnni = has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni);
  found.largest_row_byte = has_vnni ? 255 : 128;
#endif
  return found;
}

Result<std::unique_ptr<Matmul>> Matmul::create(std::size_t inputs, std::size_t outputs,
                                               Precision precision) {
  if (!library()) return tl::unexpected(library().error());
  auto matmul = std::make_unique<DnnlMatmul>(inputs, outputs, types_of(precision));
  ECLUSE_TRY(matmul->prepare());
  return matmul;
}

}  // namespace ecluse::inference
