// Words and numbers for keys, types and methods.
#include "base/demangled.hpp"
#include "parley/detail/methods.hpp"

namespace parley::detail {

std::string quoted_key(std::string_view text) {
  constexpr std::size_t longest = 80;
  return '"' + std::string(text.substr(0, longest)) + (text.size() > longest ? "...\"" : "\"");
}

std::string name_of_type(const std::type_info& type) {
  std::string name = demangled(type.name()).value_or(type.name());
  for (const auto& [whole, brief] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
            "std::string"},
           {"(anonymous namespace)::", ""},
           {"std::__cxx11::", "std::"},
           {" >", ">"}}) {
    for (std::size_t at = 0; (at = name.find(whole, at)) != std::string::npos;)
      name.replace(at, whole.size(), brief);
  }
  return name;
}

// It is `method_tag<&NAME>`, or `method_tag<&(NAME(PARAMETERS) const)>`.
std::string name_of_method(const std::type_info& tag) {
  std::string whole = name_of_type(tag);
  const std::size_t start = whole.find_first_not_of("&(", whole.find('&'));
  if (start == std::string::npos) return whole;
  const std::string name =
      whole.substr(start, std::min(whole.find('(', start), whole.size() - 1) - start);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

// Two lambdas of one name in different files get their numbers in the order of initialisation,
// which is the same for all ranks that run one program.
std::uint32_t enlist(const action*& list, action& added, const std::type_info& type) noexcept {
  added.number = static_cast<std::uint32_t>(hash_of(std::string_view(type.name())));
  for (const action* other = list; other != nullptr;) {
    const bool is_taken = other->number == added.number;
    added.number += is_taken ? 1 : 0;
    other = is_taken ? list : other->next;
  }
  added.place = list != nullptr ? list->place + 1 : 0;
  added.next = std::exchange(list, &added);
  return added.number;
}

}  // namespace parley::detail
