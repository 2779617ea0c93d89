// What batch_norm shares with its fused forms, in fused/epilogue/epilogue.cpp.

#pragma once

#include "fused/epilogue/epilogue.h"

namespace paddle_compat {

// Paddle's batch_norm, after the epilogue's bias and in place of its scale and shift.
at::Tensor batch_norm(const Arguments& args, const Epilogue& epilogue);

}  // namespace paddle_compat
