// Compiling, launching and describing kernels.
#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include "argument.hpp"
#include "device.hpp"
#include "grid.hpp"
#include "source.hpp"

namespace emc {

/// A value for an `override` constant, by its name or its `@id` in decimal.
struct constant {
    template <class Number, detail::require<std::is_arithmetic_v<Number>> = 0>
    constant(std::string of, Number number) : name(std::move(of)), value(static_cast<double>(number)) {
        if constexpr (std::is_integral_v<Number> && sizeof(Number) > 4) {
            // C takes a double, which would round it.
            constexpr Number exact = Number{1} << 53;
            if (number > exact || (value < 0 && number < Number{0} - exact)) {
                throw error(EMC_STATUS_INVALID_ARGUMENT, "the constant `" + name + "` is " + std::to_string(number) +
                                                             "; integers past 2^53 need a uniform");
            }
        }
    }

    std::string name;
    double value;
};

/// One entry point of a WGSL or SPIR-V module, compiled for a device.
class kernel {
public:
    /// Holds nothing until another is moved into it.
    kernel() = default;

    /// `entry_point` may be left out if the source has only one.
    explicit kernel(const std::string &source, const std::vector<constant> &constants = {},
                    const std::string &entry_point = {})
        : kernel(device(), source, constants, entry_point) {}

    kernel(const device &on, const std::string &source, const std::vector<constant> &constants = {},
           const std::string &entry_point = {})
        : kernel(on, detail::kernel_desc(source), constants, entry_point, false) {}

    explicit kernel(const spirv &source, const std::vector<constant> &constants = {},
                    const std::string &entry_point = {})
        : kernel(device(), source, constants, entry_point) {}

    kernel(const device &on, const spirv &source, const std::vector<constant> &constants = {},
           const std::string &entry_point = {})
        : kernel(on, source.desc(), constants, entry_point, false) {}

    /// A kernel whose launch throws if it indexes out of range or divides an integer by zero.
    static kernel checked(const std::string &source, const std::vector<constant> &constants = {},
                          const std::string &entry_point = {}) {
        return checked(device(), source, constants, entry_point);
    }

    static kernel checked(const device &on, const std::string &source, const std::vector<constant> &constants = {},
                          const std::string &entry_point = {}) {
        return kernel(on, detail::kernel_desc(source), constants, entry_point, true);
    }

    static kernel checked(const spirv &source, const std::vector<constant> &constants = {},
                          const std::string &entry_point = {}) {
        return checked(device(), source, constants, entry_point);
    }

    static kernel checked(const device &on, const spirv &source, const std::vector<constant> &constants = {},
                          const std::string &entry_point = {}) {
        return kernel(on, source.desc(), constants, entry_point, true);
    }

    /// Launches it, and is done with all host memory on return: `k(n, {{"a", x}, {"scale", 2.0f}})`.
    /// `args` may also be a container of emc::arg.
    template <class Args = std::initializer_list<call_arg>>
    void operator()(const grid &size, const Args &args) const {
        check(emc_kernel_launch(handle(), detail::launch_desc(size, args).get()));
    }

    /// Returns at once. Until the event has finished, host arguments must not be changed, nor
    /// results read.
    template <class Args = std::initializer_list<arg>>
    event async(const grid &size, const Args &args) const {
        static_assert(std::is_same_v<detail::bare<decltype(*std::begin(args))>, arg>, "async takes a list of emc::arg");
        emc_event started{};
        check(emc_kernel_launch_async(handle(), detail::launch_desc(size, args).get(), &started));
        return event(started);
    }

    std::string entry_point() const { return info().entry_point; }

    std::array<std::uint32_t, 3> workgroup_size() const {
        const emc_kernel_info whole = info();
        return {whole.workgroup_size[0], whole.workgroup_size[1], whole.workgroup_size[2]};
    }

    // The names in these descriptions belong to the kernel, so a temporary gives none.

    /// All that the WGSL declares. Those that the entry point uses come first.
    std::vector<emc_binding_info> bindings() const & {
        std::vector<emc_binding_info> list(info().binding_count, detail::sized<emc_binding_info>());
        for (std::size_t index = 0; index < list.size(); index++) {
            check(emc_kernel_get_binding(handle(), index, &list[index]));
        }
        return list;
    }

    emc_type_info type(std::size_t type_index) const & {
        auto described = detail::sized<emc_type_info>();
        check(emc_kernel_get_type(handle(), type_index, &described));
        return described;
    }

    /// Empty unless the type is a struct.
    std::vector<emc_member_info> members(std::size_t type_index) const & {
        const emc_type_info whole = type(type_index);
        const std::size_t count = whole.kind == EMC_TYPE_KIND_STRUCT ? whole.count : 0;
        std::vector<emc_member_info> list(count, detail::sized<emc_member_info>());
        for (std::size_t index = 0; index < count; index++) {
            check(emc_kernel_get_member(handle(), type_index, index, &list[index]));
        }
        return list;
    }

    void bindings() const && = delete;
    void type(std::size_t) const && = delete;
    void members(std::size_t) const && = delete;

    emc_kernel handle() const noexcept { return handle_.get(); }

private:
    kernel(const device &on, emc_kernel_desc desc, const std::vector<constant> &constants,
           const std::string &entry_point, bool is_checked) {
        std::vector<emc_constant> values;
        for (const constant &one : constants) {
            values.push_back({detail::whole_text(one.name, "a constant's name").c_str(), one.value});
        }
        desc.entry_point = entry_point.empty() ? nullptr : detail::whole_text(entry_point, "the entry point").c_str();
        desc.constants = values.data();
        desc.constant_count = values.size();
        desc.checked = is_checked;
        check(emc_kernel_create(on.handle(), &desc, handle_.out()));
    }

    emc_kernel_info info() const {
        auto described = detail::sized<emc_kernel_info>();
        check(emc_kernel_get_info(handle(), &described));
        return described;
    }

    detail::owner<emc_kernel, emc_kernel_destroy> handle_;
};

}  // namespace emc
