// emcompute for C++17: include this header alone, and link the C library.
#pragma once

// MSVC gives its standard in a macro of its own.
#if !defined(__cplusplus) || (__cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L))
#error "emcompute.hpp needs C++17 or later; C programs include emcompute.h"
#else

// <windows.h> makes these macros. They come back at the end.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include "emcompute/core.hpp"

#include "emcompute/array.hpp"
#include "emcompute/chain.hpp"
#include "emcompute/job.hpp"
#include "emcompute/tensor.hpp"

#pragma pop_macro("max")
#pragma pop_macro("min")

#endif
