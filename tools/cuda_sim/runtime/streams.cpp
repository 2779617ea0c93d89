// The runtime's calls about streams, events and graphs.

#include "runtime/streams.h"

#include <utility>
#include <vector>

#include "runtime/api.h"
#include "runtime/record.h"

// CUDA's handles point to these, which its headers leave undefined.
struct CUgraph_st {
  std::vector<cuda_sim::Work> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st {};
struct CUstream_st {
  int device;
  cudaGraph_t capture = nullptr;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
};

namespace cuda_sim {
namespace {

cudaStream_t (*torch_stream)() = nullptr;
// Captures in progress: all, those that restrict every thread, and this thread's.
int captures = 0;
int global_captures = 0;
thread_local int own_captures = 0;

// The default stream is null, and cannot capture.
cudaGraph_t capture_of(cudaStream_t stream) {
  return stream == nullptr ? nullptr : stream->capture;
}

void count_capture(cudaStream_t stream, int change) {
  captures += change;
  global_captures += stream->mode == cudaStreamCaptureModeGlobal ? change : 0;
  own_captures += change;
}

// The whole device includes the streams that other threads are capturing.
cudaError_t synchronize(const char* name, bool whole_device = false) {
  record(Event::kWait, name);
  return api_call([&] {
    if (own_captures > 0 || (whole_device ? captures : global_captures) > 0) {
      throw Error(cudaErrorStreamCaptureUnsupported, "synchronised while capturing a graph");
    }
  });
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  return capture_of(stream) != nullptr;
}

void submit(cudaStream_t stream, Work work) {
  if (is_capturing(stream)) {
    stream->capture->nodes.push_back(std::move(work));
  } else {
    work();
  }
}

void follow_current_stream(cudaStream_t (*current_stream)()) {
  torch_stream = current_stream;
}

void check_is_current(cudaStream_t stream) {
  if (stream != nullptr && stream->device != current_device()) {
    throw Error(cudaErrorInvalidResourceHandle, "a launch on another device's stream");
  }
  if (torch_stream != nullptr && stream != torch_stream()) {
    throw Error(cudaErrorInvalidResourceHandle, "a launch on a stream that is not torch's current");
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaDeviceSynchronize() {
  return synchronize("cudaDeviceSynchronize", /*whole_device=*/true);
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return synchronize("cudaStreamSynchronize");
}

cudaError_t cudaEventSynchronize(cudaEvent_t) {
  return synchronize("cudaEventSynchronize");
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -1;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  *stream = new CUstream_st{.device = current_device()};
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) {
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) {
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) {
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t) {
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t**, const cudaGraphEdgeData**, size_t*) {
  if (id != nullptr) {
    *id = reinterpret_cast<std::uintptr_t>(capture_of(stream));
  }
  if (graph != nullptr) {
    *graph = capture_of(stream);
  }
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api_call([&] {
    if (stream == nullptr) {
      throw Error(cudaErrorStreamCaptureUnsupported, "the default stream cannot capture");
    }
    stream->capture = new CUgraph_st;
    stream->mode = mode;
    count_capture(stream, 1);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api_call([&] {
    *graph = std::exchange(stream->capture, nullptr);
    count_capture(stream, -1);
  });
}

// Only counts them.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return api_call([&] {
    if (nodes != nullptr) {
      throw Error(cudaErrorNotSupported, "the simulator lacks cudaGraphGetNodes with an array");
    }
    *count = graph->nodes.size();
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  record(Event::kOther, "cudaGraphLaunch");
  return api_call([&] {
    for (const Work& node : executable->nodes) {
      submit(stream, node);
    }
  });
}

// A graph's address is its capture's id, which must stay unique, so the empty graph is kept.
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  graph->nodes = {};
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
