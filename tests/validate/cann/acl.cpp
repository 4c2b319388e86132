// A stand-in for the ACL library. It logs each call, and fails those that the environment names.
#include "acl/acl.h"

#include <cstdlib>
#include <cstring>
#include <fstream>

static int logged(const char* call) {
  std::ofstream(std::getenv("STAND_IN_LOG"), std::ios::app) << call << "\n";
  return 0;
}

static int number(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::atoi(text) : otherwise;
}

extern "C" {
aclError aclInit(const char*) { return logged(__func__); }
aclError aclFinalize() { return logged(__func__); }
const char* aclGetRecentErrMsg() { return nullptr; }
aclError aclrtSetDevice(int32_t device) { return device == number("STAND_IN_DEAD", -1) ? 507033 : logged(__func__); }
aclError aclrtResetDevice(int32_t) { return logged(__func__); }
aclError aclrtCreateStream(aclrtStream*) { return logged(__func__); }
aclError aclrtDestroyStream(aclrtStream) { return logged(__func__); }
aclError aclrtSynchronizeStream(aclrtStream) { return logged(__func__) + number("STAND_IN_FAULT", 0); }
aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy) { return !(*pointer = std::malloc(size)); }
aclError aclrtFree(void* pointer) { return std::free(pointer), 0; }
aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind) {
  return count > room || !std::memcpy(to, from, count);
}
int rtGetC2cCtrlAddr(uint64_t* address, uint32_t*) { return *address = 4096, logged(__func__); }
}
