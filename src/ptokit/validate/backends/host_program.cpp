// Runs one case on the device that ACL_DEVICE_ID names. It reads each buffer's file from the current folder,
// and overwrites those of the outputs. With the argument --probe it only opens the device.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "acl/acl.h"
#if $needs_ffts
#include "ccelib/common/runtime.h"
#endif

$launchers

namespace {

struct Buffer {
  const char* file;
  size_t bytes;
  bool is_output;
};

const std::vector<Buffer> buffers = {
    $buffers
};
std::vector<void*> addresses(buffers.size());
int device_id = 0;
bool device_is_open = false;

[[noreturn]] void leave(int status) {
  if (device_is_open) aclrtResetDevice(device_id);
  aclFinalize();
  std::exit(status);
}

void check(int code, const char* call) {
  if (code == 0) return;
  const char* detail = aclGetRecentErrMsg();
  std::fprintf(stderr, "[ERROR] %s failed: %d\n[ERROR] RecentErrMsg: %s\n", call, code, detail ? detail : "");
  leave(1);
}
#define CHECK(call) check((call), #call)

void check_file(const std::ios& stream, const char* verb, const Buffer& buffer) {
  if (stream) return;
  std::fprintf(stderr, "[ERROR] cannot %s %zu bytes of %s\n", verb, buffer.bytes, buffer.file);
  leave(1);
}

void upload(size_t i, const std::vector<char>& data) {
  if (data.empty()) return;
  CHECK(aclrtMemcpy(addresses[i], data.size(), data.data(), data.size(), ACL_MEMCPY_HOST_TO_DEVICE));
}

[[maybe_unused]] void fill(aclrtStream stream, size_t i, const std::vector<uint8_t>& element) {
  std::vector<char> data(buffers[i].bytes);
  for (size_t at = 0; at < data.size(); ++at) data[at] = element[at % element.size()];
  CHECK(aclrtSynchronizeStream(stream));
  upload(i, data);
}

}  // namespace

int main(int argc, char**) {
  if (const char* id = std::getenv("ACL_DEVICE_ID")) device_id = std::atoi(id);
  CHECK(aclInit(nullptr));
  CHECK(aclrtSetDevice(device_id));
  device_is_open = true;
  if (argc > 1) leave(0);

  aclrtStream stream = nullptr;
  CHECK(aclrtCreateStream(&stream));
  uint64_t ffts = 0;
#if $needs_ffts
  uint32_t ffts_length = 0;
  CHECK(rtGetC2cCtrlAddr(&ffts, &ffts_length));
#endif
  for (size_t i = 0; i < buffers.size(); ++i) {
    std::vector<char> data(buffers[i].bytes);
    check_file(std::ifstream(buffers[i].file, std::ios::binary).read(data.data(), data.size()), "read", buffers[i]);
    CHECK(aclrtMalloc(&addresses[i], data.empty() ? 1 : data.size(), ACL_MEM_MALLOC_HUGE_FIRST));
    upload(i, data);
  }

  void** device = addresses.data();
  for (int round = 0; round < $rounds; ++round) {
    $steps
    CHECK(aclrtSynchronizeStream(stream));
  }

  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].is_output && buffers[i].bytes) {
      std::vector<char> data(buffers[i].bytes);
      CHECK(aclrtMemcpy(data.data(), data.size(), device[i], data.size(), ACL_MEMCPY_DEVICE_TO_HOST));
      std::ofstream file(buffers[i].file, std::ios::binary);
      check_file(file.write(data.data(), data.size()).flush(), "write", buffers[i]);
    }
    CHECK(aclrtFree(device[i]));
  }
  CHECK(aclrtDestroyStream(stream));
  leave(0);
}
