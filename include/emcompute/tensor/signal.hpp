// Fourier transforms of tensors and of ordinary memory, and convolutions.
#pragma once

#include "tensor.hpp"

namespace emc {
namespace detail {

/// It points into the two lists.
inline emc_fft_desc fft_desc(const axes &along, const sizes &lengths, emc_fft_norm scale) {
    if (along.data() && lengths.data()) check_paired(along, "axes", lengths, "lengths");
    return {sizeof(emc_fft_desc), along.data(), lengths.data(), along.data() ? along.size() : lengths.size(), scale};
}

template <class A>
using signal_of = real_of<complex_of<A>>;

}  // namespace detail

// Each is NumPy's transform of that name, along the last axis or along those given: `fft(x, {0, 1})`. `lengths` has
// NumPy's `n` for each axis. Each also transforms ordinary memory, which may be larger than the device:
// `fft(input, output, shape)`, where the shape is the input's.
#define EMC_TRANSFORM(name, which, result_of)                                                                         \
    template <class A, detail::require_tensors<A> = 0>                                                                \
    auto name(A &&x, const axes &along = -1, const sizes &lengths = {}, emc_fft_norm scale = {}) {                    \
        const emc_fft_desc desc = detail::fft_desc(along, lengths, scale);                                            \
        return detail::make<detail::result_of<A>>(emc_tensor_fft, std::forward<A>(x), EMC_FFT_KIND_##which, &desc);   \
    }                                                                                                                 \
    template <class In, class Out, class T = detail::element_of<const In &>,                                          \
              detail::require<detail::is_container<const In &> && detail::is_number<T>> = 0,                          \
              detail::require<detail::fills<Out, detail::result_of<T>>> = 0>                                          \
    void name(const device &on, const In &in, Out &&out, const sizes &shape, const axes &along = -1,                  \
              const sizes &lengths = {}, emc_fft_norm scale = {}) {                                                   \
        const emc_fft_desc desc = detail::fft_desc(along, lengths, scale);                                            \
        check(emc_device_fft(on.handle(), EMC_FFT_KIND_##which, &desc, dtype_of<T>, shape.data(), shape.size(),       \
                             std::data(in), std::size(in) * sizeof(T), std::data(out),                                \
                             std::size(out) * sizeof(detail::result_of<T>)));                                         \
    }                                                                                                                 \
    template <class In, class Out, detail::require<detail::is_container<const In &> && detail::lasts<Out>> = 0>       \
    void name(const In &in, Out &&out, const sizes &shape, const axes &along = -1, const sizes &lengths = {},         \
              emc_fft_norm scale = {}) {                                                                              \
        emc::name(device(), in, out, shape, along, lengths, scale);                                                   \
    }
EMC_TRANSFORM(fft, FORWARD, complex_of)
EMC_TRANSFORM(ifft, INVERSE, complex_of)
EMC_TRANSFORM(rfft, REAL_FORWARD, complex_of)
EMC_TRANSFORM(irfft, REAL_INVERSE, signal_of)
EMC_TRANSFORM(hfft, HERMITIAN_FORWARD, signal_of)
EMC_TRANSFORM(ihfft, HERMITIAN_INVERSE, complex_of)
#undef EMC_TRANSFORM

/// NumPy's `convolve` for two vectors, and SciPy's `convolve2d` for two matrices.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto convolve(A &&a, B &&b, emc_convolve_mode mode = EMC_CONVOLVE_MODE_FULL) {
    return detail::make<detail::common_of<A, B>>(emc_tensor_convolve, std::forward<A>(a), std::forward<B>(b), mode);
}

/// The same with `b` reversed and conjugated. The default mode is NumPy's.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto correlate(A &&a, B &&b, emc_convolve_mode mode = EMC_CONVOLVE_MODE_VALID) {
    return detail::make<detail::common_of<A, B>>(emc_tensor_correlate, std::forward<A>(a), std::forward<B>(b), mode);
}

}  // namespace emc
