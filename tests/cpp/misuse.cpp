// Mistakes that must not compile. Each stands beside the nearest form that does.
#include "support.hpp"

#include <list>

template <template <class> class Use, class T, class = void>
constexpr bool compiles = false;

template <template <class> class Use, class T>
constexpr bool compiles<Use, T, std::void_t<Use<T>>> = true;

using std::declval;
using buffer = emc::buffer<std::uint32_t>;

template <class T>
using launch = decltype(declval<emc::kernel>()(1, {{"x", declval<T>()}}));
template <class T>
using async = decltype(declval<emc::kernel>().async(1, {{"x", declval<T>()}}));
template <class T>
using input = decltype(emc::input(declval<T>()));
template <class T>
using output = decltype(emc::output(declval<T>()));
template <class T>
using reading = decltype(declval<buffer>().read_async(declval<T>()));
template <class T>
using writing = decltype(declval<buffer>().write_async(declval<T>()));
template <class T>
using bindings = decltype(declval<T>().bindings());

// Work that outlives the call takes variables and views, and no temporaries.
static_assert(compiles<launch, words> && compiles<launch, float> && compiles<launch, input<words>>);
static_assert(!compiles<async, words> && !compiles<async, const words> && !compiles<async, float>);
static_assert(!compiles<async, input<words>> && compiles<async, input<words &>> && compiles<async, output<words &>>);
static_assert(compiles<async, words &> && compiles<async, const float &> && compiles<async, emc::span<float>>);
static_assert(compiles<async, buffer &> && compiles<async, emc::range<float>>);
static_assert(compiles<writing, const words &> && !compiles<writing, words> && !compiles<writing, const words>);
static_assert(compiles<reading, words &> && compiles<reading, emc::span<std::uint32_t>> && !compiles<reading, words>);
static_assert(std::is_constructible_v<emc::registration, words &> &&
              !std::is_constructible_v<emc::registration, words>);
static_assert(std::is_constructible_v<emc::key, std::string &> && !std::is_constructible_v<emc::key, std::string>);
static_assert(compiles<bindings, emc::kernel &> && !compiles<bindings, emc::kernel>);
static_assert(std::is_copy_constructible_v<emc::arg> && !std::is_copy_constructible_v<emc::call_arg>);
static_assert(compiles<reading, emc::staged<std::uint32_t>>);

// Results need somewhere to go.
static_assert(!compiles<output, words> && !compiles<output, const words &> && !compiles<reading, const words &>);

// Only plain data reaches a device.
static_assert(!compiles<launch, float *&> && !compiles<launch, bool> && !compiles<launch, std::vector<bool> &>);
static_assert(!compiles<launch, std::list<float> &> && !compiles<launch, std::vector<words> &>);
static_assert(!compiles<writing, std::vector<float> &> && !compiles<output, buffer &>);
static_assert(!std::is_constructible_v<emc::grid, double>);

// Assigning to a slice would move no elements.
static_assert(!std::is_assignable_v<emc::range<std::uint32_t>, buffer &> && std::is_copy_assignable_v<emc::range<int>>);
static_assert(!std::is_assignable_v<emc::region, emc::array &> && std::is_copy_assignable_v<emc::region>);

template <class... Owners>
constexpr bool only_move =
    (... && (std::is_nothrow_move_constructible_v<Owners> && std::is_nothrow_move_assignable_v<Owners> &&
             !std::is_copy_constructible_v<Owners> && !std::is_copy_assignable_v<Owners>));

static_assert(only_move<emc::device, emc::kernel, buffer, emc::event, emc::sequence, emc::registration>);

int main() { return 0; }
