// Pooling each box of a feature map to a fixed size: roi_align, roi_pool and psroi_pool. As in
// Paddle, the boxes get no gradient. See Note [Taps].

#include <ATen/ops/constant_pad_nd.h>

#include "core/layout.h"
#include "ops/detection/boxes.h"
#include "ops/detection/run_taps.h"

namespace paddle_compat {
namespace {

// A bin's work grows with its square.
constexpr int64_t kMostSamplingRatio = 64;

// The checked arguments of an operator or of its gradient. `like` is x, or else out_grad.
struct Pooling {
  Pooling(const Arguments& args, Arg like, c10::SymIntArrayRef x_shape, bool is_position_sensitive)
      : rows(int32_attribute(args, "pooled_height", 1)),
        columns(int32_attribute(args, "pooled_width", 1)),
        groups(is_position_sensitive ? rows * columns : 1),
        dtype(compute_dtype(like.tensor.scalar_type())) {
    PADDLE_COMPAT_CHECK(args.name(), x_shape.size() == 4, "x must have 4 axes, but its shape is ",
                        x_shape);
    check_dtype(args.name(), like, Dtypes::kFloats);
    check_boxes(args, "boxes", 2);
    check_same_device(args.name(), args.arg("boxes"), like);
    check_integers(args, "boxes_num");
    check_shape_is(args.name(), args.arg("boxes_num"), {x_shape[0]}, "the batch's");
    if (args.has("sampling_ratio")) {
      int32_attribute(args, "sampling_ratio", std::numeric_limits<int32_t>::min(),
                      kMostSamplingRatio);
    }
    PADDLE_COMPAT_CHECK_SYMBOLIC(args.name(), (x_shape[1] % groups).sym_eq(0),
                                 "x's channels must be a multiple of the ", groups,
                                 " bins, but its shape is ", x_shape);
    shape = {args.tensor("boxes").sym_size(0), x_shape[1] / groups, rows, columns};
  }

  // Calls run(sampler) with a sampler of x, which must be in the compute type.
  template <class Method, class Run>
  void sample(const Arguments& args, const at::Tensor& x, const Run& run) const {
    const at::Tensor boxes = args.tensor("boxes").to(dtype).contiguous();
    const at::Tensor images = image_of_rows(args.name(), args.arg("boxes_num"), boxes);
    const FeatureMap map = feature_map(x.unflatten(1, {-1, groups}).transpose(1, 2));
    visit_compute_type(dtype, [&]<class T>(T) {
      const Regions<T> regions{map,
                               boxes.const_data_ptr<T>(),
                               images.const_data_ptr<int64_t>(),
                               rows,
                               columns,
                               static_cast<T>(float32_attribute(args, "spatial_scale"))};
      run(Method::sampler(args, regions));
    });
  }

  Items items() const {
    return {shape[0].expect_int() * rows * columns, shape[1].expect_int(), rows * columns};
  }

  int64_t rows;
  int64_t columns;
  int64_t groups;
  c10::ScalarType dtype;
  Shape shape;  // of the result
};

struct Aligned {
  static constexpr auto kName = "roi_align";
  static constexpr bool kIsPositionSensitive = false;

  template <class T>
  static RoiAlign<T> sampler(const Arguments& args, const Regions<T>& regions) {
    return {regions, args["sampling_ratio"].toInt(), args["aligned"].toBool()};
  }
};

struct PositionSensitive {
  static constexpr auto kName = "psroi_pool";
  static constexpr bool kIsPositionSensitive = true;

  template <class T>
  static PsRoiPool<T> sampler(const Arguments& /*args*/, const Regions<T>& regions) {
    return {regions};
  }
};

struct Rounded {
  template <class T>
  static RoiPool<T> sampler(const Arguments& args, const Regions<T>& regions) {
    return {regions, args.tensor("x").is_cuda()};
  }
};

bool has_work(const at::Tensor& map, const at::Tensor& items) {
  return !map.is_meta() && map.numel() > 0 && items.numel() > 0;
}

template <class Method>
TensorVector average(const Arguments& args) {
  const at::Tensor& given = args.tensor("x");
  const Pooling pooling(args, args.arg("x"), given.sym_sizes(), Method::kIsPositionSensitive);
  const at::Tensor out = allocate(pooling.shape, {}, pooling.dtype, given.device());
  if (has_work(given, out)) {
    const at::Tensor x = given.to(pooling.dtype);
    pooling.sample<Method>(args, x, [&]<class Sampler>(const Sampler& sampler) {
      using T = Sampler::Weight;
      run_taps(args.name(), sampler, Gather<T>{x.const_data_ptr<T>(), out.mutable_data_ptr<T>()},
               pooling.items(), x.device());
    });
  } else if (!out.is_meta()) {
    out.zero_();
  }
  return {out.to(given.scalar_type())};
}

template <class Method>
TensorVector average_grad(const Arguments& args) {
  const Arg given = args.arg("out_grad");
  const std::vector<c10::SymInt> x_shape = args["x_shape"].toSymIntVector();
  const Pooling pooling(args, given, x_shape, Method::kIsPositionSensitive);
  check_shape_is(args.name(), given, pooling.shape, "the result's");
  const at::Tensor x_grad = given.tensor.new_zeros_symint(x_shape, pooling.dtype);
  if (has_work(x_grad, given.tensor)) {
    const at::Tensor g = given.tensor.to(pooling.dtype).contiguous();
    pooling.sample<Method>(args, x_grad, [&]<class Sampler>(const Sampler& sampler) {
      using T = Sampler::Weight;
      run_taps(args.name(), sampler,
               Scatter<T>{x_grad.mutable_data_ptr<T>(), g.const_data_ptr<T>()}, pooling.items(),
               g.device());
    });
  }
  return {x_grad.to(given.tensor.scalar_type())};
}

// The result is linear in x. The gradient takes out_grad and x_shape in place of x.
template <class Method>
at::Tensor average_jvp(const Arguments& args, const TensorVector& directions) {
  Stack arguments = args.values().slice(1).vec();
  arguments[0] = directions[0];
  return call(Method::kName, std::move(arguments))[0];
}

// Where each bin's maximum lies in the flattened x. An empty bin points just past x's end.
TensorVector roi_pool_indices(const Arguments& args) {
  const at::Tensor& given = args.tensor("x");
  const Pooling pooling(args, args.arg("x"), given.sym_sizes(), false);
  const at::Tensor out = allocate(pooling.shape, {}, at::kLong, given.device());
  if (has_work(given, out)) {
    const at::Tensor x = given.to(pooling.dtype).contiguous();
    pooling.sample<Rounded>(args, x, [&]<class Sampler>(const Sampler& sampler) {
      using T = Sampler::Weight;
      run_taps(args.name(), sampler,
               FindLargest<T>{x.const_data_ptr<T>(), out.mutable_data_ptr<int64_t>(), x.numel()},
               pooling.items(), x.device());
    });
  } else if (!out.is_meta()) {
    out.zero_();
  }
  return {out};
}

// An empty bin is 0.
TensorVector roi_pool(const Arguments& args) {
  const at::Tensor indices = call("roi_pool_indices", args.values().vec())[0];
  const at::Tensor with_zero = at::constant_pad_nd(args.tensor("x").flatten(), {0, 1});
  return {with_zero.gather(0, indices.flatten()).view_as(indices)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(paddle_compat, m) {
  const std::string bins =
      "Tensor boxes, Tensor boxes_num, int pooled_height=1, int pooled_width=1, "
      "float spatial_scale=1.";
  const std::string samples = bins + ", int sampling_ratio=-1, bool aligned=False";
  define(
      m,
      {.forward = {"roi_align(Tensor x, " + samples + ") -> Tensor", average<Aligned>, nullptr},
       .gradient = {"roi_align_grad(Tensor out_grad, SymInt[] x_shape, " + samples + ") -> Tensor",
                    average_grad<Aligned>, nullptr},
       .jvp = average_jvp<Aligned>});
  define(m,
         {.forward = {"psroi_pool(Tensor x, " + bins + ") -> Tensor", average<PositionSensitive>,
                      nullptr},
          .gradient = {"psroi_pool_grad(Tensor out_grad, SymInt[] x_shape, " + bins + ") -> Tensor",
                       average_grad<PositionSensitive>, nullptr},
          .jvp = average_jvp<PositionSensitive>});
  define(m, {.forward = {"roi_pool_indices(Tensor x, " + bins + ") -> Tensor", roi_pool_indices,
                         nullptr},
             .gradient = {},
             .jvp = nullptr});
  define_composite(m, "roi_pool(Tensor x, " + bins + ") -> Tensor", roi_pool);
}

}  // namespace paddle_compat
