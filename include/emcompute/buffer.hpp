// Typed memory on a device.
#pragma once

#include <string>
#include <vector>

#include "argument.hpp"
#include "device.hpp"

namespace emc {

template <class T>
class buffer;

/// Some elements of a buffer, which it does not own. Once the buffer is gone, using it throws.
template <class T>
class range {
    static_assert(detail::is_element<T> && !std::is_const_v<T>,
                  "a buffer holds trivially copyable values that are not const, bool or pointers");

public:
    using value_type = T;

    range(const range &) = default;
    /// Not for a temporary: `a.slice(...) = b` would move no elements. That is copy_from().
    range &operator=(const range &) & = default;

    std::size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    std::uint64_t size_bytes() const noexcept { return detail::bytes_of<T>(size_); }

    /// Where it starts in the buffer that handle() names.
    std::uint64_t offset_bytes() const noexcept { return detail::bytes_of<T>(first_); }
    emc_buffer handle() const noexcept { return buffer_; }

    range slice(std::size_t first, std::size_t count) const {
        if (first > size_ || count > size_ - first) {
            throw error(EMC_STATUS_OUT_OF_RANGE, std::to_string(count) + " elements from index " +
                                                     std::to_string(first) + " do not fit in " + std::to_string(size_));
        }
        range part = *this;
        part.first_ += first;
        part.size_ = count;
        return part;
    }

    /// From `first` to the end.
    range slice(std::size_t first) const { return slice(first, size_ - std::min(first, size_)); }

    std::vector<T> read() const {
        std::vector<T> host(size_);
        read(host);
        return host;
    }

    /// Like every transfer, this takes a container of exactly size() elements.
    template <class Host, detail::require<detail::takes<Host, T>> = 0>
    void read(Host &&host) const {
        check_size(std::size(host));
        check(emc_buffer_read(buffer_, offset_bytes(), std::data(host), size_bytes()));
    }

    template <class Host = std::initializer_list<T>, detail::require<detail::holds<Host, T>> = 0>
    void write(Host &&host) {
        check_size(std::size(host));
        check(emc_buffer_write(buffer_, offset_bytes(), std::data(host), size_bytes()));
    }

    /// `host` must not be used until the event has finished.
    template <class Host, detail::require<detail::takes<Host, T>> = 0>
    event read_async(Host &&host) const {
        check_size(std::size(host));
        emc_event started{};
        check(emc_buffer_read_async(buffer_, offset_bytes(), std::data(host), size_bytes(), &started));
        return event(started);
    }

    /// `host` must not change until the event has finished.
    template <class Host, detail::require<detail::holds<Host, T> && detail::lasts<Host>> = 0>
    event write_async(Host &&host) {
        check_size(std::size(host));
        emc_event started{};
        check(emc_buffer_write_async(buffer_, offset_bytes(), std::data(host), size_bytes(), &started));
        return event(started);
    }

    T get(std::size_t index) const {
        T value{};
        slice(index, 1).read(span<T>(&value, 1));
        return value;
    }

    void set(std::size_t index, const T &value) { slice(index, 1).write(span<const T>(&value, 1)); }

    void fill(const T &value) { check(emc_buffer_fill(buffer_, offset_bytes(), size_bytes(), &value, sizeof value)); }

    /// The two may overlap.
    void copy_from(const range &source) {
        check_size(source.size_);
        check(emc_buffer_copy(buffer_, offset_bytes(), source.buffer_, source.offset_bytes(), size_bytes()));
    }

    void bind_to(emc_arg &raw) const noexcept {
        raw.buffer = buffer_;
        // To C a size of zero means the rest of the buffer, and only at its end is that nothing.
        raw.offset = empty() ? detail::bytes_of<T>(buffer_size_) : offset_bytes();
        raw.size = size_bytes();
        detail::describe_elements<T>(raw);
    }

private:
    friend class buffer<T>;
    friend class sequence;

    range() = default;
    range(emc_buffer whole, std::size_t size) noexcept : buffer_(whole), buffer_size_(size), size_(size) {}

    void check_size(std::size_t given) const {
        if (given != size_) {
            throw error(EMC_STATUS_OUT_OF_RANGE, std::to_string(given) + " elements were given for a range of " +
                                                     std::to_string(size_) + "; take a slice() of the right size");
        }
    }

    emc_buffer buffer_{detail::no_id};
    std::size_t buffer_size_ = 0, first_ = 0, size_ = 0;
};

template <class T>
inline constexpr bool is_view<range<T>> = true;

/// Elements on a device. It is also the range of all of them.
template <class T>
class buffer : public range<T> {
public:
    /// Holds nothing until another is moved into it.
    buffer() noexcept {}

    /// `count` zeroed elements.
    explicit buffer(std::size_t count) : buffer(device(), count) {}
    buffer(const device &on, std::size_t count) : buffer(create(on, nullptr, count)) {}

    /// A copy of a container.
    template <class Host, detail::require<detail::holds<const Host &, T>> = 0>
    explicit buffer(const Host &host) : buffer(device(), host) {}

    template <class Host, detail::require<detail::holds<const Host &, T>> = 0>
    buffer(const device &on, const Host &host) : buffer(create(on, std::data(host), std::size(host))) {}

    /// Takes over a handle of the C API.
    explicit buffer(emc_buffer handle) : owner_(handle) {
        std::uint64_t bytes = 0;
        check(emc_buffer_get_size(handle, &bytes));
        if (bytes % sizeof(T) != 0) {
            throw error(EMC_STATUS_LAYOUT, "a buffer of " + std::to_string(bytes) + " bytes is no whole number of " +
                                               std::to_string(sizeof(T)) + "-byte elements");
        }
        whole() = range<T>(handle, bytes / sizeof(T));
    }

    buffer(buffer &&other) noexcept
        : range<T>(std::exchange(other.whole(), range<T>())), owner_(std::move(other.owner_)) {}

    buffer &operator=(buffer other) noexcept {
        std::swap(whole(), other.whole());
        std::swap(owner_, other.owner_);
        return *this;
    }

    /// A new buffer with the same contents.
    buffer clone() const {
        emc_buffer copy{};
        check(emc_buffer_clone(this->handle(), &copy));
        return buffer(copy);
    }

private:
    static emc_buffer create(const device &on, const T *data, std::size_t count) {
        emc_buffer created{};
        check(emc_buffer_create(on.handle(), data, detail::bytes_of<T>(count), &created));
        return created;
    }

    range<T> &whole() noexcept { return *this; }

    detail::owner<emc_buffer, emc_buffer_destroy> owner_;
};

template <class Host, detail::require<detail::is_container<const Host &>> = 0>
buffer(const Host &) -> buffer<detail::bare<detail::element_of<const Host &>>>;

template <class Host, detail::require<detail::is_container<const Host &>> = 0>
buffer(const device &, const Host &) -> buffer<detail::bare<detail::element_of<const Host &>>>;

}  // namespace emc
