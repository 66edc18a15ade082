// Tensors, and all the functions on them.
#pragma once

#include "tensor/counting.hpp"
#include "tensor/create.hpp"
#include "tensor/elementwise.hpp"
#include "tensor/joining.hpp"
#include "tensor/products.hpp"
#include "tensor/signal.hpp"
#include "tensor/sorting.hpp"
#include "tensor/tensor.hpp"
#include "tensor/text.hpp"
