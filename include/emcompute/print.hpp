// Where the lines that kernels print go.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "error.hpp"

namespace emc {

/// Takes one line, without its line break. It may run on any thread, on several at once, and must
/// not call the library.
using print_callback = std::function<void(std::string_view)>;

/// Sends what kernels print with `debugPrintf` to `callback`, for the whole process. An empty one
/// restores the default, which is standard error. The earlier one is destroyed before this returns.
inline void set_print_callback(print_callback callback) {
    // An exception cannot pass through the library.
    const emc_print_callback forward = [](const char *line, void *user) noexcept {
        try {
            (*static_cast<print_callback *>(user))(line);
        } catch (const std::exception &thrown) {
            std::fprintf(stderr, "emcompute: the print callback threw \"%s\" on: %s\n", thrown.what(), line);
        } catch (...) {
            std::fprintf(stderr, "emcompute: the print callback threw on: %s\n", line);
        }
    };
    struct holder {
        std::mutex changing;
        std::unique_ptr<print_callback> callback;
    };
    // Never destroyed, as a static's destructor may still wait for a kernel that prints.
    static holder *const current = new holder;
    auto next = callback ? std::make_unique<print_callback>(std::move(callback)) : nullptr;
    const std::lock_guard<std::mutex> lock(current->changing);
    check(emc_set_print_callback(next ? forward : nullptr, next.get()));
    current->callback.swap(next);
}

}  // namespace emc
