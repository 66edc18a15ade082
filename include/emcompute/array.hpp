// Textures and samplers.
#pragma once

#include <vector>

#include "buffer.hpp"

namespace emc {

/// A width, a height, and a number of slices, layers or faces.
struct extent {
    std::uint32_t width, height = 1, depth = 1;
};

/// The place of an element.
struct origin {
    std::uint32_t x = 0, y = 0, z = 0;
};

/// The layout of an array's elements.
struct format {
    emc_channel channel;
    /// 1 to 4. Kernels see three as four.
    std::uint32_t channels = 1;
    /// Kernels see 8- or 16-bit integers as floats.
    bool normalized = false;
};

/// The value for a sampler binding.
struct sampler {
    emc_sampler settings{};

    static sampler nearest(emc_address address = EMC_ADDRESS_CLAMP, emc_compare compare = EMC_COMPARE_NONE) noexcept {
        return {{false, address, address, address, compare}};
    }

    static sampler linear(emc_address address = EMC_ADDRESS_CLAMP, emc_compare compare = EMC_COMPARE_NONE) noexcept {
        return {{true, address, address, address, compare}};
    }

    void bind_to(emc_arg &raw) const noexcept { raw.sampler = &settings; }
};

/// A box of an array's elements, which it does not own. Once the array is gone, using it throws.
///
/// A transfer takes a container of whole elements, of channels or of bytes. `row_pitch` is the
/// bytes from one row to the next, or zero if there are no gaps.
class region {
public:
    region(const region &) = default;
    /// Not for a temporary: `a.slice(...) = b` would move no elements. That is copy_from().
    region &operator=(const region &) & = default;

    std::uint32_t width() const noexcept { return box_.width; }
    std::uint32_t height() const noexcept { return box_.height; }
    std::uint32_t depth() const noexcept { return box_.depth; }
    std::uint64_t size() const noexcept { return std::uint64_t{width()} * height() * depth(); }
    std::uint64_t size_bytes() const noexcept { return size() * info_.element_size; }

    /// Describes the whole array.
    const emc_array_info &info() const noexcept { return info_; }
    emc_array handle() const noexcept { return array_; }

    region slice(origin first, extent size) const {
        const auto fits = [](std::uint64_t at, std::uint64_t count, std::uint32_t all) { return at + count <= all; };
        if (!fits(first.x, size.width, width()) || !fits(first.y, size.height, height()) ||
            !fits(first.z, size.depth, depth())) {
            throw error(EMC_STATUS_OUT_OF_RANGE, "the slice does not fit in " + std::to_string(width()) + " by " +
                                                     std::to_string(height()) + " by " + std::to_string(depth()));
        }
        region part = *this;
        part.box_ = {box_.x + first.x, box_.y + first.y, box_.z + first.z, size.width, size.height, size.depth};
        return part;
    }

    template <class T>
    std::vector<T> read() const {
        std::vector<T> host(size_bytes() / sizeof(T));
        read(host);
        return host;
    }

    template <class Host, detail::require<detail::takes<Host, detail::bare<detail::element_of<Host>>>> = 0>
    void read(Host &&host, std::uint64_t row_pitch = 0) const {
        check(emc_array_read(array_, &box_, std::data(host), bytes_in(host), row_pitch));
    }

    template <class Host, detail::require<detail::is_container<const Host &>> = 0>
    void write(const Host &host, std::uint64_t row_pitch = 0) {
        check(emc_array_write(array_, &box_, std::data(host), bytes_in(host), row_pitch));
    }

    /// `host` must not be used until the event has finished.
    template <class Host, detail::require<detail::takes<Host, detail::bare<detail::element_of<Host>>>> = 0>
    event read_async(Host &&host, std::uint64_t row_pitch = 0) const {
        emc_event started{};
        check(emc_array_read_async(array_, &box_, std::data(host), bytes_in(host), row_pitch, &started));
        return event(started);
    }

    /// `host` must not change until the event has finished.
    template <class Host, detail::require<detail::is_container<Host> && detail::lasts<Host>> = 0>
    event write_async(Host &&host, std::uint64_t row_pitch = 0) {
        emc_event started{};
        check(emc_array_write_async(array_, &box_, std::data(host), bytes_in(host), row_pitch, &started));
        return event(started);
    }

    /// `value` is one element, with all its channels.
    template <class T>
    void fill(const T &value) {
        check_type<T>();
        check(emc_array_fill(array_, &box_, &value, sizeof value));
    }

    /// The two may overlap.
    void copy_from(const region &source) { check(emc_array_copy(array_, &box_, source.array_, &source.box_)); }

    template <class T>
    void copy_from(const range<T> &source, std::uint64_t row_pitch = 0) {
        check_type<T>();
        check(emc_array_copy_from_buffer(array_, &box_, source.handle(), source.offset_bytes(), source.size_bytes(),
                                         row_pitch));
    }

    template <class T>
    void copy_to(const range<T> &target, std::uint64_t row_pitch = 0) const {
        check_type<T>();
        check(emc_array_copy_to_buffer(array_, &box_, target.handle(), target.offset_bytes(), target.size_bytes(),
                                       row_pitch));
    }

private:
    friend class array;

    region() = default;

    /// Sizes alone would let `fill(1)` put an integer's bits in an array of floats.
    template <class T>
    void check_type() const {
        static_assert(detail::is_element<T>, "an array holds trivially copyable values that are not bool or pointers");
        using number = detail::number_in<T>;
        // C++17 has no 16-bit float, so integers carry those.
        const bool is_misfit =
            info_.channel == EMC_CHANNEL_F32
                ? std::is_arithmetic_v<number> && sizeof(number) > 1 && !std::is_same_v<number, float>
                : std::is_floating_point_v<number> && sizeof(number) > 2;
        if (is_misfit && array_.id != detail::no_id) {
            throw error(EMC_STATUS_LAYOUT, "an array of f32 takes `float` data, and no other array does");
        }
    }

    template <class Host>
    std::size_t bytes_in(const Host &host) const {
        using T = detail::bare<decltype(*std::data(host))>;
        check_type<T>();
        return std::size(host) * sizeof(T);
    }

    emc_array array_{detail::no_id};
    emc_region box_{};
    emc_array_info info_{};
};

/// A texture on a device. It is also the region of all its elements, and only it is an argument.
class array : public region {
public:
    /// Holds nothing until another is moved into it.
    array() noexcept {}

    /// Zeroed elements.
    array(emc_array_shape shape, extent size, format elements) : array(device(), shape, size, elements) {}
    array(const device &on, emc_array_shape shape, extent size, format elements)
        : array(create(on, shape, size, elements)) {}

    /// Takes over a handle of the C API.
    explicit array(emc_array handle) : owner_(handle) {
        array_ = handle;
        info_ = detail::sized<emc_array_info>();
        check(emc_array_get_info(handle, &info_));
        box_ = {0, 0, 0, info_.width, info_.height, info_.depth};
    }

    array(array &&other) noexcept : region(std::exchange(other.whole(), region())), owner_(std::move(other.owner_)) {}

    array &operator=(array other) noexcept {
        std::swap(whole(), other.whole());
        std::swap(owner_, other.owner_);
        return *this;
    }

    void bind_to(emc_arg &raw) const noexcept { raw.array = handle(); }

private:
    static emc_array create(const device &on, emc_array_shape shape, extent size, format elements) {
        auto desc = detail::sized<emc_array_desc>();
        desc.shape = shape;
        desc.width = size.width;
        desc.height = size.height;
        desc.depth = shape == EMC_ARRAY_SHAPE_CUBE && size.depth == 1 ? 6 : size.depth;
        desc.channel = elements.channel;
        desc.channels = elements.channels;
        desc.normalized = elements.normalized;
        emc_array created{};
        check(emc_array_create(on.handle(), &desc, &created));
        return created;
    }

    region &whole() noexcept { return *this; }

    detail::owner<emc_array, emc_array_destroy> owner_;
};

/// A region names elements on a device, so its own bytes are never host data.
template <>
inline constexpr bool is_view<region> = true;

}  // namespace emc
