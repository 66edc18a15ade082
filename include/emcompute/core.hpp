// Devices, kernels, buffers, pinned memory, events and sequences.
#pragma once

#include "argument.hpp"
#include "buffer.hpp"
#include "device.hpp"
#include "error.hpp"
#include "event.hpp"
#include "grid.hpp"
#include "host.hpp"
#include "kernel.hpp"
#include "pinned.hpp"
#include "print.hpp"
#include "sequence.hpp"
#include "source.hpp"
