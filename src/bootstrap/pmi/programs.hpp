#pragma once

#include "base/archive.hpp"
#include "parley/other_jobs.hpp"

namespace parley::detail {

template <>
inline constexpr auto fields_of<experimental::program> = std::tuple{
    &experimental::program::command, &experimental::program::ranks, &experimental::program::folder};

}  // namespace parley::detail

namespace parley::experimental {

using detail::serialize;  // where an archive looks for it

}  // namespace parley::experimental
