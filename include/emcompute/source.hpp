// What kernels are compiled from: WGSL with the files and the named sources that it includes, or SPIR-V.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "error.hpp"
#include "handle.hpp"

namespace emc {

/// Sources that `#include "..."` finds, by their names.
using named_sources = std::map<std::string, std::string>;

/// A SPIR-V module, for a kernel: `emc::kernel blur(emc::spirv::file("blur.spv"))`.
class spirv {
public:
    /// Copies `size` bytes.
    spirv(const void *data, std::size_t size)
        : bytes_(static_cast<const char *>(data), static_cast<const char *>(data) + size) {}

    explicit spirv(const std::vector<std::uint32_t> &words) : spirv(words.data(), 4 * words.size()) {}

    /// The file's name must end in ".spv". It is read when a kernel is made.
    static spirv file(const std::string &path) {
        spirv module(nullptr, 0);
        module.path_ = detail::whole_text(path, "the path");
        return module;
    }

    /// Valid while this is.
    emc_kernel_desc desc() const {
        auto desc = detail::sized<emc_kernel_desc>();
        desc.path = path_.empty() ? nullptr : path_.c_str();
        desc.spirv = path_.empty() ? bytes_.data() : nullptr;
        desc.spirv_size = bytes_.size();
        return desc;
    }

private:
    std::string bytes_, path_;
};

namespace detail {

inline emc_kernel_desc kernel_desc(const std::string &source) {
    auto desc = sized<emc_kernel_desc>();
    desc.source = whole_text(source, "the source", EMC_STATUS_SHADER).c_str();
    return desc;
}

inline std::string expand(emc_kernel_desc desc, const named_sources &includes) {
    std::vector<emc_named_source> list;
    for (const auto &[name, text] : includes) {
        list.push_back({whole_text(name, "a source's name").c_str(), whole_text(text, name.c_str(), EMC_STATUS_SHADER).c_str()});
    }
    desc.includes = list.data();
    desc.include_count = list.size();
    owner<emc_source, emc_source_destroy> source;
    check(emc_source_create(&desc, source.out()));
    auto info = sized<emc_source_info>();
    check(emc_source_get_info(source.get(), &info));
    return info.text;
}

}  // namespace detail

/// The WGSL of a file and of all that it includes, for a kernel, a batch or a chain's helpers:
/// `emc::kernel step(emc::expand_file("step.wgsl"))`. Messages still name the files and their lines.
inline std::string expand_file(const std::string &path, const named_sources &includes = {}) {
    auto desc = detail::sized<emc_kernel_desc>();
    desc.path = detail::whole_text(path, "the path").c_str();
    return detail::expand(desc, includes);
}

/// The same for text, which reads no file. Messages call it `name`.
inline std::string expand_source(const std::string &source, const named_sources &includes,
                                 const std::string &name = {}) {
    auto desc = detail::kernel_desc(source);
    desc.name = name.empty() ? nullptr : detail::whole_text(name, "the name").c_str();
    return detail::expand(desc, includes);
}

}  // namespace emc
