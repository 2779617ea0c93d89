// The numbers of a random operator that has a seed of its own. Paddle seeds a new engine at every
// call, so they never change, and a model may have been trained with these very numbers.

#include <ATen/ops/empty.h>

#include <random>
#include <span>

#include "composite/attributes.h"
#include "composite/host.h"

namespace paddle_compat {
namespace {

// Before it, the engine is minstd_rand.
constexpr Release kMersenneTwisterSince{2, 0};

template <class T, class Engine>
void fill(std::span<T> draws, Engine engine, bool is_normal) {
  std::normal_distribution<T> normal;
  std::uniform_real_distribution<T> uniform;
  for (T& draw : draws) {
    draw = is_normal ? normal(engine) : uniform(engine);
  }
}

template <class T>
at::Tensor draw_on_host(const Arguments& args, bool is_normal) {
  at::Tensor out = at::empty(args.tensor("x").sizes(), c10::CppTypeToScalarType<T>::value);
  const std::span<T> draws(out.mutable_data_ptr<T>(), out.numel());
  const int64_t seed = args["seed"].toInt();
  if (args.release() >= kMersenneTwisterSince) {
    fill(draws, std::mt19937_64(seed), is_normal);
  } else {
    fill(draws, std::minstd_rand(static_cast<unsigned>(seed)), is_normal);
  }
  return out;
}

// Standard normal draws, or uniform ones from [0, 1), with x's shape, dtype and device.
TensorVector seeded_draws(const Arguments& args) {
  const at::Tensor& x = args.tensor("x");
  check_dtype(args.name(), args.arg("x"), Dtypes::kFloats);
  const bool is_normal = choice(args, "distribution", {"uniform", "normal"}) == "normal";
  if (x.is_meta()) {
    return {x.new_empty_symint(x.sym_sizes())};
  }
  const auto draw = x.scalar_type() == at::kDouble ? draw_on_host<double> : draw_on_host<float>;
  return {sent_to(draw(args, is_normal), x.device(), x.scalar_type())};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  define(m, {.forward = {"seeded_draws(Tensor x, str distribution, int seed, *, "
                         R"(str version="2.6") -> Tensor)",
                         seeded_draws, nullptr},
             .gradient = {},
             .jvp = nullptr});
}

}  // namespace paddle_compat
