#pragma once
#include <cstdint>

extern "C" int rtGetC2cCtrlAddr(uint64_t* address, uint32_t* length);
