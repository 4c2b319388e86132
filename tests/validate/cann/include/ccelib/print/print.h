// A stand-in for the device's printing, which only --cce-enable-print provides.
#pragma once
#ifdef STAND_IN_PRINT
#include <cstdio>
namespace cce {
using std::printf;
}
#endif
