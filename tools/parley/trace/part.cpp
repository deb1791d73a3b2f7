#include "trace/part.hpp"

#include <fmt/format.h>

#include <cstring>
#include <stdexcept>

#include "base/files.hpp"

namespace parley::tool::tracing {

part::part(const std::string& path) : bytes_(detail::read_file(path)) {
  if (bytes_.find_first_not_of('\0') == std::string::npos) return;
  if (bytes_.size() >= sizeof head_) std::memcpy(&head_, bytes_.data(), sizeof head_);
  if (head_.signed_as != format::signature)
    throw std::runtime_error(fmt::format("{} is no part of a trace", path));
  if (head_.version > format::format_version) {
    throw std::runtime_error(fmt::format("{} has format {}, and this Parley reads only up to {}",
                                         path, head_.version, format::format_version));
  }
}

void part::for_each(const std::function<void(const event&)>& visit) const {
  for (std::size_t start = format::block_size; start + format::block_size <= bytes_.size();
       start += format::block_size) {
    std::string_view rest = std::string_view(bytes_).substr(start, format::block_size);
    const auto& owner = *reinterpret_cast<const format::block_head*>(rest.data());
    for (rest.remove_prefix(sizeof owner); rest.size() >= sizeof(format::record);) {
      const auto& found = *reinterpret_cast<const format::record*>(rest.data());
      const std::size_t size = format::record::size_with(found.text_size);
      if (found.what == format::kind::none || size > rest.size()) break;
      visit({found, rest.substr(sizeof found, found.text_size), owner.thread,
             text_in(owner.thread_name)});
      rest.remove_prefix(size);
    }
  }
}

}  // namespace parley::tool::tracing
