// Runs the forward and backward pass of the model that examples/demo.py exports, without Python.

#include <torch/csrc/autograd/generated/variable_factories.h>
#include <torch/csrc/jit/serialization/import.h>

#include <exception>
#include <iomanip>
#include <iostream>
#include <string>

namespace {

void print(const std::string& label, const at::Tensor& tensor) {
  const at::Tensor values = tensor.flatten();
  std::cout << label << std::setprecision(9);
  for (int64_t i = 0; i < values.numel(); ++i) {
    std::cout << ' ' << values[i].item<float>();
  }
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_model MODEL.pt\n";
    return 2;
  }
  try {
    torch::jit::Module model = torch::jit::load(argv[1]);
    const at::Tensor points = torch::tensor({{{1.5F, 2.5F}, {-0.5F, 3.25F}}}).requires_grad_();
    const at::Tensor out = model.forward({points}).toTensor();
    out.sum().backward();
    print("value", out);
    print("gradient", points.grad());
  } catch (const std::exception& error) {
    std::cerr << "run_model: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
