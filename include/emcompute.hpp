// emcompute for C++17: include this header alone, and link the C library.
#pragma once

#include "emcompute/core.hpp"

#include "emcompute/array.hpp"
#include "emcompute/chain.hpp"
#include "emcompute/job.hpp"
