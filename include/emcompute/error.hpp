// The one exception type.
#pragma once

#include <stdexcept>
#include <string>

#include "../emcompute.h"

namespace emc {

/// Any failure of the library. `what()` names the cause.
class error : public std::runtime_error {
public:
    error(emc_status status, const std::string &message) : std::runtime_error(message), status_(status) {}

    emc_status status() const noexcept { return status_; }

private:
    emc_status status_;
};

/// Throws if a call of the C API has failed.
inline void check(emc_status status) {
    if (status != EMC_STATUS_OK) throw error(status, emc_last_error());
}

namespace detail {

/// Refuses text of which C would see only the part before a NUL.
inline const std::string &whole_text(const std::string &text, const char *what,
                                     emc_status status = EMC_STATUS_INVALID_ARGUMENT) {
    if (const std::size_t at = text.find('\0'); at != std::string::npos) {
        throw error(status, std::string(what) + " has a NUL at byte " + std::to_string(at) + "; it must be UTF-8");
    }
    return text;
}

}  // namespace detail
}  // namespace emc
